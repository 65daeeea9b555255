//! Getting started: the manual's examples, `doctor`, and a project's own settings.

mod doctor;
mod manual;
mod project;
