//! HTTP to one forge: the token, the rate limits, and the answers that need not be sent again.

use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::{HeaderMap, Method, Request, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::config::RedirectAuthHeaders;
use ureq::tls::{RootCerts, TlsConfig};

use crate::base::error::{Error, Result};
use crate::base::time::Time;
use crate::config::ForgeKind;
use crate::core::forge::Repository;
use crate::core::forge::refusals::{limit_in, limited, refusal, unreachable};

const TIMEOUT: Duration = Duration::from_secs(30);
const ANSWER_BYTES: u64 = 32 << 20;
const MAX_PAGES: usize = 200;

/// A log is read up to the first of these, and its end is kept.
const LOG_BYTES: u64 = 256 << 20;
const END_OF_LOG_BYTES: usize = 1 << 20;

/// All remembered answers are forgotten when there are more than this.
const REMEMBERED: usize = 5000;

/// GitHub asks for this between two calls that change something.
const WRITING_PAUSE: Duration = Duration::from_secs(1);

pub struct Http {
    agent: ureq::Agent,
    pub repository: Repository,
    token: String,
    /// The answers that have an ETag, by address. GitHub does not count a call whose answer has not changed.
    remembered: HashMap<String, (http::HeaderValue, Page)>,
    writing_pause: Duration,
    last_write: Option<Instant>,
    /// No call is made before this time.
    pub limited_until: Option<Time>,
    limits_in_a_row: u32,
}

#[derive(Clone)]
struct Page {
    json: Value,
    has_next: bool,
}

/// Text as one part of an address.
pub fn escaped(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

impl Http {
    pub fn new(repository: Repository, token: String, poll: Duration) -> Self {
        #[expect(deprecated, reason = "the other provider is a large library in C, which every install would build")]
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .timeout_global(Some(TIMEOUT))
            .http_status_as_error(false)
            .redirect_auth_headers(RedirectAuthHeaders::SameHost)
            .user_agent(concat!("lanemux/", env!("CARGO_PKG_VERSION")));
        let writing_pause = if repository.kind == ForgeKind::GitHub { WRITING_PAUSE.min(poll) } else { Duration::ZERO };
        Self {
            agent: config.build().new_agent(),
            repository,
            token,
            remembered: HashMap::new(),
            writing_pause,
            last_write: None,
            limited_until: None,
            limits_in_a_row: 0,
        }
    }

    pub fn without_token(&self, text: &str) -> String {
        text.replace(&self.token, "[secret]")
    }

    /// A path is below the repository, unless it starts with a slash or is a whole address.
    fn address(&self, path: &str) -> String {
        match path {
            _ if path.starts_with("http://") || path.starts_with("https://") => path.into(),
            _ if path.starts_with('/') => format!("{}{path}", self.repository.api()),
            _ => {
                format!("{}/repos/{}/{path}", self.repository.api(), self.repository.path).trim_end_matches('/').into()
            }
        }
    }

    pub fn get<T: DeserializeOwned>(&mut self, path: &str) -> Result<T> {
        let page = self.ask(Method::GET, path, None)?;
        self.read(page.json)
    }

    /// Reads a list to its last page. `field` names the list, where a page is an object.
    pub fn list<T: DeserializeOwned>(&mut self, path: &str, field: Option<&str>) -> Result<Vec<T>> {
        self.list_while(path, field, |_| true)
    }

    /// Ends early at a page whose last item does not satisfy `goes_on`.
    ///
    /// Many of Gitea's lists do not say whether they go on, some drop items from a page, and some ignore the page's number.
    /// So there a list ends only at a page that is empty, or the same as the one before.
    pub fn list_while<T: DeserializeOwned>(
        &mut self,
        path: &str,
        field: Option<&str>,
        goes_on: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>> {
        let is_github = self.repository.kind == ForgeKind::GitHub;
        let (joint, size) =
            (if path.contains('?') { '&' } else { '?' }, if is_github { "per_page=100" } else { "limit=50" });
        let (mut all, mut previous) = (Vec::new(), Value::Null);
        for number in 1..=MAX_PAGES {
            let Page { json, has_next } = self.ask(Method::GET, &format!("{path}{joint}{size}&page={number}"), None)?;
            let items = field.map_or(Some(&json), |field| json.get(field));
            let items = items.ok_or_else(|| self.strange("a list is missing"))?.clone();
            if items == previous {
                return Ok(all);
            }
            let page = self.read::<Option<Vec<T>>>(items.clone())?.unwrap_or_default();
            let is_last = !page.last().is_some_and(&goes_on) || (is_github && !has_next);
            all.extend(page);
            if is_last {
                return Ok(all);
            }
            previous = items;
        }
        Err(self.strange(&format!("a list has more than {MAX_PAGES} pages")))
    }

    /// Changes something.
    pub fn send(&mut self, method: Method, path: &str, body: &Value) -> Result<Value> {
        if let Some(last) = self.last_write {
            std::thread::sleep(self.writing_pause.saturating_sub(last.elapsed()));
        }
        let answer = self.ask(method, path, Some(body));
        self.last_write = Some(Instant::now());
        Ok(answer?.json)
    }

    /// A POST that changes nothing.
    pub fn query(&mut self, path: &str, body: &Value) -> Result<Value> {
        Ok(self.ask(Method::POST, path, Some(body))?.json)
    }

    /// The end of a plain text. The forge may send the call on to another host, which does not get the token.
    pub fn end_of_text(&mut self, path: &str) -> Option<String> {
        let mut response = self.agent.run(self.request(Method::GET, &self.address(path)).body(()).ok()?).ok()?;
        let is_text = response.status().is_success() && response.body().mime_type() != Some("text/html");
        let (mut reader, mut end) = (response.body_mut().as_reader().take(LOG_BYTES), Vec::new());
        while is_text && reader.by_ref().take(END_OF_LOG_BYTES as u64).read_to_end(&mut end).ok()? > 0 {
            end.drain(..end.len().saturating_sub(END_OF_LOG_BYTES));
        }
        is_text.then(|| self.without_token(&String::from_utf8_lossy(&end)))
    }

    pub fn read<T: DeserializeOwned>(&self, json: Value) -> Result<T> {
        serde_json::from_value(json).map_err(|error| self.strange(&error.to_string()))
    }

    pub fn strange(&self, why: &str) -> Error {
        let why = self.without_token(&crate::base::text::clip(why, 200));
        unreachable(&self.repository.host(), &format!("gives an answer that lanemux cannot read: {why}"))
    }

    fn request(&self, method: Method, address: &str) -> http::request::Builder {
        let request = Request::builder().method(method).uri(address);
        match self.repository.kind {
            ForgeKind::GitHub => request
                .header("Authorization", format!("Bearer {}", self.token))
                .header("Accept", "application/vnd.github+json")
                .header("X-GitHub-Api-Version", "2022-11-28"),
            ForgeKind::Gitea | ForgeKind::Forgejo => {
                request.header("Authorization", format!("token {}", self.token)).header("Accept", "application/json")
            }
        }
    }

    fn exchange(
        &self,
        method: Method,
        address: &str,
        body: Option<&Value>,
    ) -> anyhow::Result<(StatusCode, HeaderMap, Vec<u8>)> {
        let mut request = self.request(method, address);
        let response = match body {
            // A redirect would turn it into a GET, which would then seem to have succeeded.
            Some(body) => {
                let request = request.header("Content-Type", "application/json").body(body.to_string())?;
                self.agent.run(self.agent.configure_request(request).max_redirects(0).build())?
            }
            None => {
                if let Some((tag, _)) = self.remembered.get(address) {
                    request = request.header("If-None-Match", tag);
                }
                self.agent.run(request.body(())?)?
            }
        };
        let (head, mut body) = response.into_parts();
        Ok((head.status, head.headers, body.with_config().limit(ANSWER_BYTES).read_to_vec()?))
    }

    fn ask(&mut self, method: Method, path: &str, body: Option<&Value>) -> Result<Page> {
        let (host, address) = (self.repository.host(), self.address(path));
        if let Some(until) = self.limited_until.filter(|until| Time::now() < *until) {
            return Err(limited(&host, until));
        }
        let (status, headers, bytes) = self
            .exchange(method, &address, body)
            .map_err(|error| unreachable(&host, &self.without_token(&format!("cannot be reached: {error}"))))?;
        let json: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        self.limited_until = limit_in(status, &headers, &json, Time::now(), self.limits_in_a_row);
        self.limits_in_a_row = if self.limited_until.is_some() { self.limits_in_a_row + 1 } else { 0 };
        if let Some(until) = self.limited_until {
            return Err(limited(&host, until));
        }
        if let Some((_, page)) = self.remembered.get(&address).filter(|_| status == StatusCode::NOT_MODIFIED) {
            return Ok(page.clone());
        }
        let may_be_null = bytes.trim_ascii() == b"null" || (bytes.is_empty() && body.is_some());
        if !status.is_success() || (json.is_null() && !may_be_null) {
            let error = refusal(&host, status, &json);
            return Err(Error { message: self.without_token(&error.message), ..error });
        }
        let has_next = headers
            .get_all("link")
            .iter()
            .any(|links| links.to_str().is_ok_and(|links| links.contains("rel=\"next\"")));
        let page = Page { json, has_next };
        // A full page looks the same whether or not another has been added behind it.
        let lists = page.json.as_object().into_iter().flat_map(|fields| fields.values()).chain([&page.json]);
        let is_full = lists.filter_map(Value::as_array).any(|items| items.len() >= 100) && !has_next;
        if self.remembered.len() > REMEMBERED {
            self.remembered.clear();
        }
        match headers.get("etag").filter(|_| body.is_none() && !is_full) {
            Some(tag) => self.remembered.insert(address, (tag.clone(), page.clone())),
            None => self.remembered.remove(&address),
        };
        Ok(page)
    }
}
