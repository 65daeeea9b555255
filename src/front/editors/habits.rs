//! What is known about single editors, by the name that each gives in `initialize`.

#[derive(Clone, Copy, Default)]
pub struct Habits {
    /// The editor shows only a request's title, and binds one key to each kind of option. So of several options of one
    /// kind, only one can be picked.
    pub has_key_for_each_kind: bool,
    /// If a loaded conversation ends with a prompt, it takes that for a draft, and sends it again with the next one.
    pub resends_last_prompt: bool,
}

impl Habits {
    pub fn of(editor: &str) -> Self {
        match editor {
            "CodeCompanion.nvim" => Self { has_key_for_each_kind: true, resends_last_prompt: true },
            _ => Self::default(),
        }
    }
}
