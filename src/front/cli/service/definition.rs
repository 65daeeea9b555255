//! The file that tells a service manager to run `lanemux service start` at boot.

use std::path::PathBuf;

use askama::Template;

use crate::base::error::{Code, Context, Error, Result};
use crate::base::home::Home;
use crate::base::platform;
use crate::core::gates::digest;

#[derive(Clone, Copy, PartialEq)]
pub enum Manager {
    Systemd,
    Launchd,
}

impl Manager {
    pub const HERE: Self = if cfg!(target_os = "macos") { Self::Launchd } else { Self::Systemd };
}

pub struct Definition {
    pub manager: Manager,
    pub name: String,
    pub path: PathBuf,
    pub text: String,
}

/// The variables that lead to lanemux's home. No other goes into the file, since any may be a secret.
type Variables = Vec<(&'static str, String)>;

impl Definition {
    pub fn of(home: &Home, manager: Manager) -> Result<Self> {
        let folders =
            directories::BaseDirs::new().ok_or_else(|| Error::new(Code::ConfigNoHome, "there is no home directory"))?;
        let program = platform::executable_path().context("find this lanemux")?.to_string_lossy().into_owned();
        let root = home.root().map(|root| root.to_string_lossy().into_owned());
        // Each home has a service of its own.
        let stem = root.as_ref().map_or("lanemux".into(), |root| format!("lanemux-{}", &digest(root)[..8]));
        let own = |name| Some((name, std::env::var(name).ok().filter(|value| !value.is_empty())?));
        let variables: Variables = match root {
            Some(root) => vec![("LANEMUX_HOME", root)],
            None => ["XDG_CONFIG_HOME", "XDG_STATE_HOME"].into_iter().filter_map(own).collect(),
        };
        if variables.iter().map(|(_, value)| value).chain([&program]).any(|path| path.contains(char::is_control)) {
            return Err(Error::new(
                Code::ServiceFailed,
                "the path of lanemux or of its home has a control character in it",
            ));
        }
        let (folder, name, text) = match manager {
            Manager::Systemd => {
                (folders.config_dir().join("systemd/user"), format!("{stem}.service"), unit(&program, &variables))
            }
            Manager::Launchd => {
                let text = Agent { label: &stem, program: &program, variables: &variables }
                    .render()
                    .context("make the agent's file")?;
                (folders.home_dir().join("Library/LaunchAgents"), format!("{stem}.plist"), text + "\n")
            }
        };
        Ok(Self { manager, path: folder.join(&name), name, text })
    }
}

/// The command exits once the hub runs, and the hub may hand over to another. So the unit stays active without a process.
fn unit(program: &str, variables: &Variables) -> String {
    let word = |text: &str| {
        let escaped = text.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%");
        if text.contains([' ', '\\', '"', '\'', ';']) { format!("\"{escaped}\"") } else { escaped }
    };
    let environment = String::from_iter(
        variables.iter().map(|(name, value)| format!("Environment={}\n", word(&format!("{name}={value}")))),
    );
    format!(
        "[Unit]\nDescription=lanemux: take up the lanes that wait\n\n\
         [Service]\nType=oneshot\nRemainAfterExit=yes\nOOMPolicy=continue\n{environment}ExecStart={} service start\n\n\
         [Install]\nWantedBy=default.target\n",
        word(program)
    )
}

#[derive(Template)]
#[template(
    ext = "xml",
    source = r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key><string>{{ label }}</string>
  <key>ProgramArguments</key>
  <array><string>{{ program }}</string><string>service</string><string>start</string></array>
  <key>EnvironmentVariables</key>
  <dict>{% for (name, value) in variables %}<key>{{ name }}</key><string>{{ value }}</string>{% endfor %}</dict>
  <key>RunAtLoad</key><true/>
  <key>AbandonProcessGroup</key><true/>
</dict>
</plist>"#
)]
struct Agent<'a> {
    label: &'a str,
    program: &'a str,
    variables: &'a Variables,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_text_in_either_file() {
        let home = Home::at(r#"/a "b" 100% <c>"#.as_ref());
        let text = |manager| Definition::of(&home, manager).unwrap().text;
        assert!(text(Manager::Systemd).contains(r#"Environment="LANEMUX_HOME=/a \"b\" 100%% <c>""#));
        assert!(text(Manager::Launchd).contains("<string>/a &#34;b&#34; 100% &#60;c&#62;</string>"));
    }
}
