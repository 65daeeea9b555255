//! What is known about single editors, by the name that each gives in `initialize`.

#[derive(Clone, Copy, Default)]
pub struct Habits {
    /// Of a request it shows only the title, and it has one key for each kind of option, with a label of its own. So of
    /// several options of one kind, only one can be picked.
    pub has_key_for_each_kind: bool,
}

impl Habits {
    pub fn of(editor: &str) -> Self {
        Self { has_key_for_each_kind: editor == "CodeCompanion.nvim" }
    }
}
