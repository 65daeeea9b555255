//! Worlds in which either this build or the 0.1.0 release can run.

use std::fs;
use std::path::Path;

use super::{AGENT, TOOLS, World};

const TUI: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agent/tui");

impl World {
    /// Commands run `binary`, in a repository, with a configuration that has every key of 0.1.0.
    pub fn for_build(binary: &Path) -> Self {
        let mut world = Self::with_repository("");
        world.switch_to(binary);
        let config = world.fill_in_paths(include_str!("../../golden/config.toml"));
        fs::write(world.home().join("config.toml"), config).unwrap();
        world
    }

    /// Later commands run `binary`. What is running already is left alone.
    pub fn switch_to(&mut self, binary: &Path) {
        self.binary = binary.into();
    }

    /// The paths that differ from run to run, each with the placeholder that golden files have for it.
    fn placeholders(&self) -> [(&'static str, String); 4] {
        [
            ("{world}", self.home().parent().unwrap().display().to_string()),
            ("{agent}", AGENT.display().to_string()),
            ("{tools}", TOOLS.display().to_string()),
            ("{tui}", TUI.to_owned()),
        ]
    }

    pub fn fill_in_paths(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (placeholder, path) in self.placeholders() {
            text = text.replace(placeholder, &path);
        }
        text
    }

    /// The nonce in the footer of the first prompt that holds `part`.
    #[track_caller]
    pub fn await_nonce(&self, name: &str, part: &str) -> String {
        let prompt = self.await_prompt(name, part);
        prompt.split_once("turn nonce ").unwrap().1[..8].to_owned()
    }
}
