//! The file from which a shell completes session names. Reading it needs no hub, and cannot hang on one.

use std::rc::Rc;

use super::{Hub, complain};
use crate::error::Context;

impl Hub {
    pub(super) async fn publish_names(self: Rc<Self>) {
        let mut published = std::fs::read_to_string(self.home.names()).ok();
        loop {
            let names: String =
                self.read(|core, _| core.sessions().flat_map(|session| [session.name(), "\n"]).collect());
            if published.as_ref() != Some(&names) {
                let draft = self.home.names().with_extension("new");
                let written = std::fs::write(&draft, &names).and_then(|()| std::fs::rename(draft, self.home.names()));
                if let Err(error) = written.context("list the names for completion") {
                    complain(&error);
                }
                published = Some(names);
            }
            self.names_changed.notified().await;
        }
    }
}
