mod call;
mod shell_output;
