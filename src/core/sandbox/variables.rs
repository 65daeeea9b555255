//! Which variables a confined command gets.

/// The locale, the person's name, and what says where tools are installed and which version to run. None of these holds a secret.
const PASSED: &str = "HOME LANEMUX_LANE LANEMUX_PORT LANG LANGUAGE LOGNAME PATH TERM TZ USER \
    EMAIL GIT_AUTHOR_EMAIL GIT_AUTHOR_NAME GIT_COMMITTER_EMAIL GIT_COMMITTER_NAME \
    GOROOT JAVA_HOME PIP_REQUIRE_VIRTUALENV PYENV_ROOT PYENV_VERSION PYTHONPATH RUSTUP_HOME RUSTUP_TOOLCHAIN";

/// Each names a file or a folder of trusted certificates, which is then readable inside.
pub const CERTIFICATES: [&str; 7] = [
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];

/// The proxy's port on the sandbox's own loopback. It lies above those that Linux hands out.
pub const PROXY_PORT: u16 = 61128;

/// Whether a variable goes in although nobody has listed it.
pub fn is_always_passed(name: &str) -> bool {
    name.starts_with("LC_") || PASSED.split(' ').chain(CERTIFICATES).any(|passed| passed == name)
}

/// A variable such as `CI=true` holds no secret, and without it a check might skip tests. Those of git come in groups.
pub fn is_switch(name: &str, value: &str) -> bool {
    let is_switch =
        ["0", "1", "true", "false", "yes", "no", "on", "off"].iter().any(|word| word.eq_ignore_ascii_case(value));
    is_switch && !name.starts_with("GIT_")
}

/// The variables that lanemux sets inside, over any of the same name. Most send the usual tools through the proxy.
pub fn set_inside() -> Vec<(String, String)> {
    let (proxy, own_loopback) = (format!("http://127.0.0.1:{PROXY_PORT}"), "localhost,127.0.0.1,::1");
    let mut variables = Vec::new();
    for (name, value) in [("HTTP_PROXY", &*proxy), ("HTTPS_PROXY", &proxy), ("NO_PROXY", own_loopback)] {
        variables.extend([name.to_owned(), name.to_lowercase()].map(|name| (name, value.to_owned())));
    }
    let for_java =
        ["http", "https"].map(|kind| format!("-D{kind}.proxyHost=127.0.0.1 -D{kind}.proxyPort={PROXY_PORT}"));
    variables.push(("JAVA_TOOL_OPTIONS".into(), for_java.join(" ")));
    variables.push(("NODE_USE_ENV_PROXY".into(), "1".into()));
    // npm would otherwise be refused its registry in every sandbox, since each has a new home.
    variables.push(("NPM_CONFIG_UPDATE_NOTIFIER".into(), "false".into()));
    // uv's cache is on another mount than the checkout, so it cannot link files from there.
    variables.push(("UV_LINK_MODE".into(), "copy".into()));
    variables.push(("LANEMUX_HOME".into(), crate::base::home::SANDBOX_ROOT.into()));
    variables
}
