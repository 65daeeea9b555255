//! The files from which a shell completes the names of sessions and lanes. Reading them needs no hub, and cannot hang on one.

use std::path::PathBuf;
use std::rc::Rc;

use crate::base::error::Context;
use crate::hub::{Hub, complain_of};

struct NameFile {
    path: PathBuf,
    /// What is in it.
    published: String,
}

impl NameFile {
    fn at(path: PathBuf) -> Self {
        Self { published: std::fs::read_to_string(&path).unwrap_or_default(), path }
    }

    fn publish<'a>(&mut self, names: impl Iterator<Item = &'a str>) {
        let names: String = names.flat_map(|name| [name, "\n"]).collect();
        if names == self.published {
            return;
        }
        let draft = self.path.with_extension("new");
        let written = std::fs::write(&draft, &names).and_then(|()| std::fs::rename(draft, &self.path));
        complain_of(written.context("list the names for completion"));
        self.published = names;
    }
}

impl Hub {
    pub async fn publish_names(self: Rc<Self>) {
        let mut sessions = NameFile::at(self.home.names());
        let mut lanes = NameFile::at(self.home.lane_names());
        loop {
            self.read(|core, _| sessions.publish(core.sessions().map(|session| session.name())));
            if let Some(names) = complain_of(self.store.lane_names()) {
                lanes.publish(names.iter().map(String::as_str));
            }
            self.news.names_changed.notified().await;
        }
    }
}
