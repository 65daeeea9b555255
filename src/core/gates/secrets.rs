//! Known secrets: the values in a lane's environment and included files whose names suggest a secret.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

const SHORTEST: usize = 8;
const LONGEST_WORD: usize = 20;
const TELLING_NAMES: [&str; 5] = ["TOKEN", "SECRET", "KEY", "PASSWORD", "CREDENTIAL"];
const MASK: &str = "[secret]";

static URL_PASSWORD: LazyLock<Regex> = LazyLock::new(|| pattern(r#"://[^\s/:@"']*:([^\s/"']+)@"#));
static URL_LOGIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(https?://)[^\s/]*@|(://[^\s/:@]*):[^\s/]*@"));

/// A name and its value, as `.env`, `.npmrc`, YAML, TOML and JSON write them.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    let name = format!(r"[A-Za-z0-9_.-]*(?i-u:{})[A-Za-z0-9_.-]*", TELLING_NAMES.join("|"));
    pattern(&format!(r#"({name})["']?[ \t]*[=:][ \t]*(?:"([^"]*)"|'([^']*)'|([^ \t\r\n]+))"#))
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is a constant")
}

/// Each value, with the name that it was found under. No value has a line break.
#[derive(Default)]
pub struct Secrets(BTreeMap<String, String>);

impl Secrets {
    pub fn add_variable(&mut self, name: &str, value: &str) {
        let upper = name.to_uppercase();
        // Git's own variables of this kind hold the names of settings.
        if TELLING_NAMES.iter().any(|word| upper.contains(word)) && !upper.starts_with("GIT_CONFIG_KEY_") {
            for line in value.lines().flat_map(|line| line.split("\\n")) {
                self.add(name, line.trim());
            }
        }
        self.add_passwords(name, value);
    }

    pub fn add_file(&mut self, path: &str, text: &str) {
        for found in ASSIGNMENT.captures_iter(text) {
            let value = found.iter().skip(2).flatten().next().map_or("", |value| value.as_str());
            self.add_variable(&format!("{} of {path}", &found[1]), value);
        }
        self.add_passwords(path, text);
    }

    fn add_passwords(&mut self, name: &str, text: &str) {
        if text.contains('@') && text.contains("://") {
            for found in URL_PASSWORD.captures_iter(text) {
                self.add(&format!("the password in {name}"), &found[1]);
            }
        }
    }

    fn add(&mut self, name: &str, value: &str) {
        let is_placeholder = value.starts_with("${") || value.starts_with("-----");
        if value.chars().count() >= SHORTEST && !is_path(value) && !is_plain_word(value) && !is_placeholder {
            self.0.entry(value.into()).or_insert_with(|| name.into());
        }
    }

    /// The values that occur in `bytes`, each with its name.
    pub fn found_in(&self, bytes: &[u8]) -> Vec<(&str, &str)> {
        let occurs = |value: &str| memchr::memmem::find(bytes, value.as_bytes()).is_some();
        self.0.iter().filter(|(value, _)| occurs(value)).map(|(value, name)| (&**value, &**name)).collect()
    }
}

/// Replaces each of these values in `text` with a mask.
pub fn mask(text: &str, mut values: Vec<&str>) -> String {
    // One value may be a part of another.
    values.sort_by_key(|value| std::cmp::Reverse(value.len()));
    values.into_iter().fold(text.into(), |masked, value| masked.replace(value, MASK))
}

/// A key in Base64 may start with a slash too.
fn is_path(value: &str) -> bool {
    let looks_random = value.contains(['+', '=']) || (value.matches('/').count() == 1 && value.len() > LONGEST_WORD);
    let is_absolute = value.starts_with('/') && !looks_random;
    let extension = value.rsplit_once('.').map_or("", |(_, extension)| extension);
    let has_extension = (2..=4).contains(&extension.len()) && extension.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_relative = value.contains('/') && has_extension && !value.contains(':');
    is_absolute || is_relative || ["~/", "./", "../"].iter().any(|start| value.starts_with(start))
}

fn is_plain_word(value: &str) -> bool {
    let rest = || value.chars().skip(1);
    let has_one_case = rest().all(char::is_lowercase) || rest().all(char::is_uppercase);
    value.len() <= LONGEST_WORD && value.starts_with(char::is_alphabetic) && has_one_case
}

/// The text with no login left in its URLs. The user of an ssh URL stays, since that is no secret.
pub fn without_logins(text: &str) -> String {
    if !text.contains('@') || !text.contains("://") {
        return text.into();
    }
    let replace = |found: &regex::Captures| {
        found.get(1).map_or_else(|| format!("{}@", &found[2]), |scheme| scheme.as_str().into())
    };
    URL_LOGIN.replace_all(text, replace).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(secrets: &Secrets) -> Vec<&str> {
        secrets.0.keys().map(String::as_str).collect()
    }

    #[test]
    fn a_variable_is_secret_by_its_name_or_its_url() {
        let mut secrets = Secrets::default();
        for (name, value) in [
            ("npm_token", "npm_4f9a77c1"),
            ("DATABASE_URL", "postgres://shop:p4ssw0rd!@db/shop"),
            ("API_KEY", "short1"),
            ("KEYRING", "Development"),
            ("SSH_KEY", "/home/me/.ssh/id"),
            ("TLS_KEY", "certs/dev.pem"),
            ("GIT_CONFIG_KEY_0", "safe.directory"),
            ("COMMIT", "4f9a77c14f9a77c1"),
        ] {
            secrets.add_variable(name, value);
        }
        assert_eq!(values(&secrets), ["npm_4f9a77c1", "p4ssw0rd!"]);
    }

    #[test]
    fn files_are_read_in_the_common_formats() {
        let mut secrets = Secrets::default();
        secrets.add_file(
            ".env",
            "export A_TOKEN='one 1111'\r\nSECRET=two-22222 # note\r\nPORT=12345678\n//host/:_authToken=three-333\n\
             {\"apiKey\": \"four-4444\", \"name\": \"none-0000\"}\npassword: five-5555\nKEY=${OTHER_KEY}\n\
             PEM_KEY=\"-----BEGIN KEY-----\\nsix-66666\\n-----END KEY-----\"",
        );
        assert_eq!(values(&secrets), ["five-5555", "four-4444", "one 1111", "six-66666", "three-333", "two-22222"]);
    }

    #[test]
    fn the_longest_value_is_masked_first() {
        assert_eq!(mask("abcd-1234-more public-99", vec!["abcd-1234", "abcd-1234-more"]), "[secret] public-99");
    }

    #[test]
    fn a_url_loses_its_login() {
        assert_eq!(without_logins("https://ghp_token@example.com/a.git"), "https://example.com/a.git");
        assert_eq!(without_logins("https://me:p@ss@example.com/a"), "https://example.com/a");
        assert_eq!(without_logins("ssh://git:pass@example.com/a"), "ssh://git@example.com/a");
        assert_eq!(without_logins("git@example.com:a.git"), "git@example.com:a.git");
    }
}
