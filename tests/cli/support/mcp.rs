//! A client of `lanemux mcp` that can do other things while a call is waiting.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};

use super::{PATIENCE, Value, json, text};

/// Dropping it kills the server.
pub struct McpClient {
    server: Child,
    responses: Receiver<String>,
}

impl McpClient {
    pub fn start(server: &mut Command) -> Self {
        let mut server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(server.stdout.take().unwrap());
        let (sender, responses) = channel();
        std::thread::spawn(move || {
            for line in output.lines().map_while(Result::ok) {
                let _ = sender.send(line);
            }
        });
        let client = Self { server, responses };
        let about = json!({ "name": "test", "version": "0" });
        client
            .request("initialize", json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about }));
        client.write(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        client
    }

    fn write(&self, frame: Value) {
        writeln!(self.server.stdin.as_ref().unwrap(), "{frame}").unwrap();
    }

    #[track_caller]
    fn read_result(&self) -> Value {
        let line = self.responses.recv_timeout(PATIENCE).expect("the MCP server gave no answer");
        let mut response: Value = serde_json::from_str(&line).unwrap();
        assert!(response["error"].is_null(), "{response}");
        response["result"].take()
    }

    #[track_caller]
    pub fn request(&self, method: &str, params: Value) -> Value {
        self.write(json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
        self.read_result()
    }

    /// Calls a tool without waiting. [`Self::finish_call`] reads the answer.
    pub fn begin_call(&self, tool: &str, arguments: Value) {
        let params = json!({ "name": tool, "arguments": arguments });
        self.write(json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }));
    }

    /// Gives the tool's data, which for a failure is an object with `error`.
    #[track_caller]
    pub fn finish_call(&self) -> Value {
        let result = self.read_result();
        serde_json::from_str(text(&result["content"][0]["text"])).unwrap_or_else(|error| panic!("{error}: {result}"))
    }

    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> Value {
        self.begin_call(tool, arguments);
        self.finish_call()
    }
}

impl Drop for McpClient {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
