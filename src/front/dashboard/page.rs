//! A text that is read from its top: a lane's history, a diff, or a request that is too long for its box.

use super::text::{self, Row, Shape};
use super::viewport::{Viewport, Window};
use crate::api::display::Ink;
use crate::api::wire::{LaneDetails, Pending};
use crate::base::error::Error;

#[derive(Default)]
pub enum Content {
    /// The hub has been asked for it.
    #[default]
    Awaited,
    Failed(Error),
    Diff(String),
    Request(Box<Pending>),
    /// With its change, if that waits to be landed.
    Lane(Box<LaneDetails>, Option<String>),
}

#[derive(Default)]
pub struct Page {
    /// Change it only with [`Self::fill`], which drops the rows that were made of it.
    pub content: Content,
    /// The content's rows, and the shape that they were made for.
    rows: Option<(Shape, Vec<Row>)>,
    pub viewport: Viewport,
}

impl Page {
    pub fn of(content: Content) -> Self {
        Self { content, ..Self::default() }
    }

    pub fn fill(&mut self, content: Content) {
        self.content = content;
        self.rows = None;
    }

    pub fn window(&mut self, columns: usize, height: usize) -> Window {
        let shape = self.viewport.shape(columns);
        self.rows.take_if(|(made_for, _)| *made_for != shape);
        let (_, rows) = self.rows.get_or_insert_with(|| (shape, self.content.rows(shape)));
        self.viewport.window(&Vec::from_iter(rows.iter()), height)
    }
}

impl Content {
    fn rows(&self, shape: Shape) -> Vec<Row> {
        match self {
            Self::Awaited => Vec::new(),
            Self::Failed(error) => text::wrapped(&error.message, Ink::BAD, shape.columns),
            Self::Diff(patch) => text::diff(patch, shape.columns),
            Self::Request(request) => {
                let (title, rest) = text::request(&request.action, shape.columns);
                [title, rest].concat()
            }
            Self::Lane(details, patch) => text::lane::rows(details, patch.as_deref(), shape),
        }
    }
}
