//! Which machine a request is for, and asking several.

use super::Client;
use crate::api::request::{About, Ask, Request};
use crate::api::wire::split_host;
use crate::base::error::{Code, Error, Result};
use crate::base::text::clip;
use crate::base::time::Time;
use crate::config::{Config, Host};

impl Client {
    /// Gives a client that sends requests to this host by default, or with `None` to this machine.
    pub fn on(&self, host: Option<&str>) -> Self {
        Self { host: host.map(String::from), ..self.clone() }
    }

    pub fn here(&self) -> Self {
        self.on(None)
    }

    /// The host of the session or the lane with this name. It is `None` for this machine.
    pub fn host_of<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        split_host(name).0.or(self.host.as_deref())
    }

    pub fn hosts(&self) -> Result<Vec<Host>> {
        Ok(Config::load(&self.home.config)?.hosts())
    }

    pub fn find_host(&self, name: &str) -> Result<Host> {
        if self.relaying.is_some() {
            return Err(Error::usage("a name has at most one host in it"));
        }
        Config::load(&self.home.config)?.host(name)
    }

    /// Finds the request's host, and takes that out of its names.
    pub(super) fn route(&self, about: About, names: &mut [&mut String]) -> Result<Option<Host>> {
        // An unknown host in `HOST/NAME` gets the same error code as any other bad name in that request.
        let unknown_host = match about {
            About::Caller => return Ok(None),
            About::NewName => Code::LimitExceeded,
            About::Lanes => Code::LaneNotFound,
            About::Sessions | About::Hub => Code::SessionNotFound,
        };
        let first = names.first().map(|first| first.to_string()).unwrap_or_default();
        let Some(name) = self.host_of(&first) else { return Ok(None) };
        let host = self.find_host(name).map_err(|error| match error.code {
            Code::HostNotFound if first.contains('/') => Error {
                code: unknown_host,
                message: format!("`{}` is read as HOST/NAME, and {error}", clip(&first, 80)),
                ..error
            },
            _ => error,
        })?;
        for name in names {
            match split_host(name) {
                (Some(other), _) if other != host.name => {
                    return Err(Error::usage(format!("`{}` is not on {}", clip(name, 80), host.name)));
                }
                (_, bare) => **name = bare.into(),
            }
        }
        Ok(Some(host))
    }

    /// Groups names by machine, in order of first appearance. An empty list gives one group, for this client's machine.
    pub fn by_machine(&self, names: &[String]) -> Vec<(Option<String>, Vec<String>)> {
        let mut groups: Vec<(Option<String>, Vec<String>)> = Vec::new();
        for name in names {
            let host = self.host_of(name);
            match groups.iter_mut().find(|(own, _)| own.as_deref() == host) {
                Some((_, group)) => group.push(name.clone()),
                None => groups.push((host.map(String::from), vec![name.clone()])),
            }
        }
        if groups.is_empty() {
            groups.push((self.host.clone(), Vec::new()));
        }
        groups
    }

    /// Makes the request of each machine in turn, about the names that are there. The first failure ends it.
    pub fn ask_each<R: Ask + Into<Request>>(
        &self,
        names: &[String],
        request: impl Fn(Vec<String>) -> R,
    ) -> Result<Vec<R::Answer>> {
        let mut answers = Vec::new();
        let mut done: Vec<String> = Vec::new();
        for (_, names) in self.by_machine(names) {
            match self.ask(request(names.clone())) {
                Ok(answer) => answers.push(answer),
                Err(error) if done.is_empty() => return Err(error),
                Err(error) => {
                    return Err(Error { message: format!("{error}; it was done for {}", done.join(", ")), ..error });
                }
            }
            done.extend(names);
        }
        Ok(answers)
    }

    /// Asks this machine and every host at once. It gives their answers, and the errors of the hosts that gave none.
    pub fn ask_all<R: Ask + Into<Request>>(&self, request: &R) -> Result<(Vec<R::Answer>, Vec<Error>)> {
        /// A frozen host holds the list up for at most this long, plus the time to connect.
        const PATIENCE: std::time::Duration = std::time::Duration::from_secs(10);
        let hosts = self.hosts()?;
        let ask = |host: &Host| {
            let client = Self { tell_person: None, ..self.on(Some(&host.name)) };
            client.open(request.clone())?.until(Some(Time::now() + PATIENCE)).next()
        };
        std::thread::scope(|scope| {
            let asked: Vec<_> = hosts.iter().map(|host| scope.spawn(move || ask(host))).collect();
            let mut answers = vec![self.here().ask(request.clone())?];
            let mut failures = Vec::new();
            for outcome in asked.into_iter().filter_map(|thread| thread.join().ok()) {
                match outcome {
                    Ok(answer) => answers.push(answer),
                    Err(error) => failures.push(error),
                }
            }
            Ok((answers, failures))
        })
    }
}
