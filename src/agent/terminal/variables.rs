//! The variables by which terminals and multiplexers tell a program where it runs.
//!
//! An agent that inherited them would take its creator's pane for its own, and could resize, rename or type into it.

/// A name that ends in `*` stands for every name that starts that way.
#[rustfmt::skip]
const OF_A_TERMINAL: &[&str] = &[
    // Many terminals and shells set these.
    "COLUMNS", "LINES", "TERMCAP", "TERM_PROGRAM*", "TERM_SESSION_ID", "TERM_FEATURES", "TERMINAL_EMULATOR",
    "LC_TERMINAL*", "WINDOWID", "TTY", "GPG_TTY", "SSH_TTY", "SHELL_SESSION_*",
    // Multiplexers set these. `STY` and `WINDOW` are GNU screen's.
    "TMUX", "TMUX_*", "TMATE_*", "STY", "WINDOW", "BYOBU_*", "ZELLIJ", "ZELLIJ_*", "CMUX_*", "HERDR_*", "DVTM",
    "DVTM_*", "ABDUCO_*", "SHPOOL_SESSION_*", "ZMX_SESSION",
    // Terminal emulators set these. `WT_` is Windows Terminal.
    "WEZTERM_*", "KITTY_*", "ITERM_*", "GHOSTTY_*", "ALACRITTY_*", "KONSOLE_*", "GNOME_TERMINAL_*", "VTE_VERSION",
    "PTYXIS_*", "TILIX_ID", "TERMINATOR_*", "TERMINOLOGY", "GUAKE_TAB_UUID", "XTERM_*", "WARP_*", "WAVETERM",
    "WAVETERM_*", "WT_SESSION", "WT_PROFILE_ID", "ConEmu*",
    // Editors set these in their built-in terminals.
    "VSCODE_*", "ZED_TERM", "NVIM", "NVIM_LISTEN_ADDRESS", "VIM_TERMINAL", "VIM_SERVERNAME", "INSIDE_EMACS",
];

/// These match the list above, but are the person's own settings and credentials. `GIT_ASKPASS` needs `VSCODE_GIT_*`.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "TMUX_TMPDIR", "TMUX_PLUGIN_MANAGER_PATH", "BYOBU_CONFIG_DIR", "ZELLIJ_CONFIG_*", "ZELLIJ_SOCKET_DIR",
    "HERDR_CONFIG_*", "WEZTERM_CONFIG_*", "KITTY_CONFIG_*", "WARP_API_KEY", "VSCODE_GIT_*",
];

/// Whether the variable addresses or describes the pane, tab or window that a command was run in.
pub fn describes_terminal(name: &str) -> bool {
    let matches = |pattern: &&str| match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == *pattern,
    };
    OF_A_TERMINAL.iter().any(matches) && !SETTINGS.iter().any(matches)
}
