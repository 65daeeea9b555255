//! The shapes of `rawOutput`. Any part may be missing, and the others still count.

use std::borrow::Cow;

use serde_json::Value;

const STDOUT: [&str; 6] = ["", "/stdout", "/aggregated_output", "/formatted_output", "/output", "/metadata/output"];
const EXIT_CODE: [&str; 4] = ["/exit_code", "/exitCode", "/details/exitCode", "/metadata/exit"];

pub struct RawOutput<'a> {
    pub stdout: Option<Cow<'a, str>>,
    pub stderr: Option<&'a str>,
    pub exit_code: Option<i64>,
    pub truncated: bool,
}

impl<'a> RawOutput<'a> {
    pub fn read(raw: &'a Value) -> Self {
        let exit_code = EXIT_CODE.iter().find_map(|path| raw.pointer(path)?.as_i64());
        // An agent that has a field for the exit code has no use for tags: they are the command's own output.
        if exit_code.is_none()
            && let Some(tagged) = raw["output"].as_str().and_then(Self::from_tags)
        {
            return tagged;
        }
        let plain = STDOUT.iter().find_map(|path| raw.pointer(path)?.as_str()).map(Cow::from);
        Self {
            stdout: plain.or_else(|| text_blocks(raw.get("content").unwrap_or(raw)).map(Cow::from)),
            stderr: raw["stderr"].as_str(),
            exit_code,
            truncated: raw["truncated"] == true || raw["metadata"]["truncated"] == true,
        }
    }

    /// Reads a text that has `<return-code>`, `<output>` and `<stderr>`, in any order.
    fn from_tags(text: &'a str) -> Option<Self> {
        let (stdout, outside) = tag(text, "output").map_or((None, [text, ""]), |(body, outside)| (Some(body), outside));
        let beside_stdout = |name| outside.into_iter().find_map(|part| Some(tag(part, name)?.0));
        let exit_code = beside_stdout("return-code")?.trim().parse().ok()?;
        let stderr = beside_stdout("stderr");
        Some(Self { stdout: stdout.map(Cow::from), stderr, exit_code: Some(exit_code), truncated: false })
    }
}

fn text_blocks(blocks: &Value) -> Option<String> {
    let texts: Vec<_> = blocks.as_array()?.iter().filter_map(|block| block["text"].as_str()).collect();
    if texts.is_empty() { None } else { Some(texts.concat()) }
}

/// The body of the widest `<name>` element, and the text on either side of it.
fn tag<'a>(text: &'a str, name: &str) -> Option<(&'a str, [&'a str; 2])> {
    let (before, rest) = text.split_once(&format!("<{name}>"))?;
    let (body, after) = rest.rsplit_once(&format!("</{name}>"))?;
    let on_own_lines = body.strip_prefix('\n').map(|body| body.strip_suffix('\n').unwrap_or(body));
    Some((on_own_lines.unwrap_or(body), [before, after]))
}
