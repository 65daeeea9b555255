//! Finding a harness by its name, and merging its profile from the built-in keys and the user's.

use std::path::Path;

use toml::{Table, Value};

use super::built_in::BUILT_IN;
use super::reading::invalid;
use super::{Config, Profile, locate};
use crate::api::review_box::HARNESS_SUFFIX;
use crate::api::wire::{Env, Policy};
use crate::base::error::{Code, Error, Result};
use crate::base::{lookalikes, text};

const DEMO: &str = "demo";

/// A harness's `instructions` are stored with each of its sessions.
const MAX_INSTRUCTION_BYTES: usize = 64 << 10;

impl Config {
    /// The harnesses' names, with the built-ins first. Each also exists with `-review-box` after it.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        BUILT_IN.keys().chain(self.tables.keys().filter(|name| !BUILT_IN.contains_key(*name))).map(String::as_str)
    }

    /// Builds a profile from layers. Each harness that it extends comes before it, with a built-in's keys under the user's.
    /// For a review box, the user's tables for review boxes go over all of those.
    pub fn resolve(&self, name: &str) -> Result<Profile> {
        let is_review_box = name.ends_with(HARNESS_SUFFIX);
        let lineage = self.lineage(name)?;
        let mut layers = Vec::new();
        let mut review_layers = Vec::new();
        for ancestor in &lineage {
            layers.extend(BUILT_IN.get(*ancestor).into_iter().chain(self.tables.get(*ancestor)));
            if is_review_box {
                review_layers.extend(self.tables.get(&format!("{ancestor}{HARNESS_SUFFIX}")));
            }
        }
        if layers.is_empty() && review_layers.is_empty() {
            return Err(self.unknown(name));
        }
        let mut merged = Table::new();
        for layer in layers.iter().chain(&review_layers).filter_map(|layer| layer.as_table()) {
            overlay(&mut merged, layer);
        }
        let unusable = |why: &str| invalid(format!("the harness `{name}` {why}"));
        let mut profile: Profile = merged.try_into().map_err(|error: toml::de::Error| unusable(error.message()))?;
        if profile.argv.first().is_none_or(String::is_empty) {
            return Err(unusable("needs `argv`, the command line that starts it"));
        }
        if profile.instructions.as_ref().is_some_and(|text| text.len() > MAX_INSTRUCTION_BYTES) {
            return Err(unusable("has more than 64 KiB of `instructions`"));
        }
        // A preset runs the same agent as the harness that it extends, and so meets the same usage limits.
        if let [root, _, ..] = lineage[..] {
            profile.account.get_or_insert_with(|| root.into());
            let is_inherited = self.tables.get(name).is_none_or(|own| own.get("fallback").is_none());
            profile.fallback.take_if(|fallback| is_inherited && fallback == name);
        }
        if is_review_box {
            // A policy or an allow rule meant for workers must not carry over to their reviewers.
            if review_layers.iter().all(|own| own.get("policy").is_none()) {
                profile.policy = Some(Policy::ReadOnly);
            }
            if review_layers.iter().all(|own| own.get("rules").and_then(|rules| rules.get("allow")).is_none()) {
                profile.rules.allow.clear();
            }
            // Another harness must not give a verdict in the name of the one that was asked.
            profile.fallback = None;
        }
        Ok(profile)
    }

    /// The harnesses that this one extends, from the farthest, and then itself. None has the suffix of a review box.
    fn lineage<'a>(&'a self, name: &'a str) -> Result<Vec<&'a str>> {
        let extended_by = |name: &str| self.tables.get(name)?.get("extends")?.as_str();
        let mut current = name.strip_suffix(HARNESS_SUFFIX).unwrap_or(name);
        if current != name && extended_by(name).is_some() {
            return Err(invalid(format!("`{name}` has the keys of `{current}`, so it cannot have `extends`")));
        }
        let mut lineage = vec![current];
        while let Some(parent) = extended_by(current) {
            if lineage.contains(&parent) {
                let circle = lineage.join(" extends ");
                return Err(invalid(format!("`extends` goes in a circle: {circle} extends {parent}")));
            }
            if parent.ends_with(HARNESS_SUFFIX) || self.names().all(|known| known != parent) {
                let (parent, known) = (text::clip(parent, 80), Vec::from_iter(self.names()).join(", "));
                return Err(invalid(format!("`{current}` extends `{parent}`, which is not one of: {known}")));
            }
            lineage.push(parent);
            current = parent;
        }
        lineage.reverse();
        Ok(lineage)
    }

    /// Reads `HARNESS` or `HARNESS:MODEL`. An exact harness name wins, and a model's name may have colons of its own.
    pub fn reviewer(&self, written: &str) -> Result<(String, Option<String>)> {
        let splits = written.match_indices(':').map(|(at, _)| (&written[..at], Some(&written[at + 1..])));
        for (harness, model) in std::iter::once((written, None)).chain(splits) {
            let harness = harness.strip_suffix(HARNESS_SUFFIX).unwrap_or(harness);
            match self.resolve(&format!("{harness}{HARNESS_SUFFIX}")) {
                Ok(_) if model == Some("") => return Err(Error::usage(format!("`{written}` names no model"))),
                Ok(_) => return Ok((harness.into(), model.map(String::from))),
                Err(error) if error.code == Code::ConfigUnknownHarness => {}
                Err(error) => return Err(error),
            }
        }
        let harness = written.split(':').next().unwrap_or_default();
        Err(self.unknown(harness.strip_suffix(HARNESS_SUFFIX).unwrap_or(harness)))
    }

    /// The harness's fallback, that one's fallback, and so on. It fails if this harness or any of those has a mistake.
    pub fn fallbacks(&self, name: &str) -> Result<Vec<(String, Profile)>> {
        let mut names = vec![name.to_owned()];
        let mut chain = Vec::new();
        let mut next = self.resolve(name)?.fallback;
        while let Some(fallback) = next {
            let is_circle = names.contains(&fallback);
            names.push(fallback.clone());
            if is_circle {
                return Err(invalid(format!("the fallbacks go in a circle: {}", names.join(" to "))));
            }
            if fallback.ends_with(HARNESS_SUFFIX) {
                return Err(invalid(format!("`{fallback}` is a review box, which cannot be a fallback")));
            }
            let profile = self.resolve(&fallback).map_err(|error| invalid(format!("in its `fallback`, {error}")))?;
            next = profile.fallback.clone();
            chain.push((fallback, profile));
        }
        Ok(chain)
    }

    fn unknown(&self, name: &str) -> Error {
        let near = text::near(name, self.names());
        let guess = match (near.first(), lookalikes::first_in(name)) {
            (_, Some(lookalike)) => format!("; the name has {lookalike}"),
            (Some(near), None) => format!("; did you mean `{near}`?"),
            (None, None) => format!("; there are: {}", Vec::from_iter(self.names()).join(", ")),
        };
        Error::new(Code::ConfigUnknownHarness, format!("there is no harness `{}`{guess}", text::clip(name, 80)))
            .hint("lanemux harnesses")
    }

    /// `default_harness`, else the first built-in that is installed. The scripted agent `demo` is never the default.
    pub fn default_name(&self, env: &Env, cwd: &Path) -> Result<String> {
        if let Some(name) = &self.default_harness {
            return Ok(name.get_ref().clone());
        }
        match BUILT_IN.keys().find(|name| *name != DEMO && self.is_installed(name, env, cwd)) {
            Some(name) => Ok(name.clone()),
            None => Err(Error::new(Code::ConfigNoHarness, "no harness was named, and no known agent is on PATH")
                .hint("see `lanemux harnesses`, or try the scripted agent with `-m demo`")),
        }
    }

    /// Whether the harness's program, or the agent that it wraps, can be found.
    fn is_installed(&self, name: &str, env: &Env, cwd: &Path) -> bool {
        let Ok(profile) = self.resolve(name) else { return false };
        let mut programs = profile.argv.iter().take(1).chain(&profile.wraps);
        programs.any(|program| locate(program, env, cwd).is_some())
    }
}

/// Tables such as `env` gain keys, and deny rules add up. Every other value is replaced.
pub fn overlay(base: &mut Table, layer: &Table) {
    // What the built-in says about obtaining or confining its program does not hold for another program.
    if let Some(program) = program_of(layer)
        && program_of(base) != Some(program)
    {
        base.retain(|key, _| !matches!(key, "npx" | "wraps" | "install" | "sandbox"));
    }
    for (key, value) in layer {
        match (base.get_mut(key), value) {
            (Some(Value::Table(old)), Value::Table(new)) if key == "rules" => {
                let deny = [&*old, new].into_iter().filter_map(|rules| rules.get("deny")?.as_array()).flatten();
                let deny = Value::Array(deny.cloned().collect());
                old.extend(new.clone());
                old.insert("deny".into(), deny);
            }
            (Some(Value::Table(old)), Value::Table(new)) => old.extend(new.clone()),
            _ => _ = base.insert(key.clone(), value.clone()),
        }
    }
}

fn program_of(profile: &Table) -> Option<&Value> {
    profile.get("argv")?.get(0)
}
