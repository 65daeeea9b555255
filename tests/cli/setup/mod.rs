//! Getting started: the manual's examples, `doctor`, and a project's own settings.

mod doctor;
mod init;
mod manual;
mod project;
#[cfg(target_os = "linux")]
mod service;
