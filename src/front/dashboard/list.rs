//! The three lists: what each of them holds, and which of its rows is selected.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::tree;
use crate::api::wire::{LaneStage, LaneView, Pending, SessionView, State};
use crate::base::error::Error;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Tab {
    /// What cannot go on without the person.
    Needs,
    Lanes,
    #[default]
    Sessions,
}

impl Tab {
    pub const ALL: [Self; 3] = [Self::Needs, Self::Lanes, Self::Sessions];
}

#[derive(Default)]
pub struct Machine {
    /// Each is `None` until the hub has first answered.
    pub sessions: Option<Vec<Arc<SessionView>>>,
    pub lanes: Option<Vec<Arc<LaneView>>>,
    /// What its blocked sessions ask.
    pub requests: Vec<Pending>,
    pub is_connected: bool,
    /// Why it cannot be reached.
    pub trouble: Option<Error>,
}

#[derive(Clone, PartialEq)]
pub enum Item {
    Session(Arc<SessionView>),
    Lane(Arc<LaneView>),
}

impl Item {
    pub fn name(&self) -> &str {
        match self {
            Self::Session(session) => &session.name,
            Self::Lane(lane) => &lane.name,
        }
    }

    /// Whether both are the same session or the same lane. The name is not enough, since a lane shares it with its
    /// worker.
    pub fn is(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other) && self.name() == other.name()
    }
}

pub struct Entry {
    pub item: Item,
    /// The tree lines that are drawn before its name.
    pub prefix: String,
    pub needs_person: bool,
}

#[derive(Default)]
pub struct List {
    /// By host, with `None` for this machine.
    pub machines: BTreeMap<Option<String>, Machine>,
    pub tab: Tab,
    pub filter: String,
    pub entries: Vec<Entry>,
    /// An index into `entries`. The selection stays with its item when the order changes.
    pub selected: usize,
    /// A session or a lane to select as soon as it is listed.
    pub expected: Option<String>,
    pub first_visible: usize,
    /// How many items each of [`Tab::ALL`] has, and how many sessions run.
    pub counts: [usize; 3],
    pub running: usize,
    /// The width of the widest cell in each column. It is worked out once for each arrangement, and not for each frame.
    pub widths: Option<Vec<usize>>,
}

impl List {
    pub fn sessions(&self) -> impl Iterator<Item = &Arc<SessionView>> {
        self.machines.values().flat_map(|machine| machine.sessions.iter().flatten())
    }

    pub fn lanes(&self) -> impl Iterator<Item = &Arc<LaneView>> {
        self.machines.values().flat_map(|machine| machine.lanes.iter().flatten())
    }

    pub fn session(&self, name: &str) -> Option<&Arc<SessionView>> {
        self.sessions().find(|session| session.name == name)
    }

    pub fn request_of(&self, name: &str) -> Option<&Pending> {
        self.machines.values().flat_map(|machine| &machine.requests).find(|request| request.session == name)
    }

    /// Whether any hub has answered yet.
    pub fn has_heard(&self) -> bool {
        self.machines.values().any(|machine| machine.sessions.is_some())
    }

    pub fn current(&self) -> Option<&Item> {
        self.entries.get(self.selected).map(|entry| &entry.item)
    }

    pub fn switch_to(&mut self, tab: Tab) {
        self.tab = tab;
        self.entries.clear();
        self.selected = 0;
        self.arrange();
    }

    /// The first list that has anything to show.
    pub fn switch_to_most_urgent(&mut self) {
        let filled = Tab::ALL.into_iter().zip(self.counts).find(|(_, count)| *count > 0);
        self.switch_to(filled.map_or(Tab::Sessions, |(tab, _)| tab));
    }

    /// Rebuilds the list from the machines and the filter, and finds the selection in it again.
    pub fn arrange(&mut self) {
        let previous = self.current().cloned();
        let (lanes, sessions) = (self.lane_entries(), self.session_entries(previous.as_ref()));
        let is_needed = |entry: &&Entry| entry.needs_person;
        self.counts = [lanes.iter().chain(&sessions).filter(is_needed).count(), lanes.len(), sessions.len()];
        self.running = self.sessions().filter(|session| session.state == State::Running).count();
        self.entries = match self.tab {
            Tab::Needs => self.needs(lanes.into_iter().chain(sessions).collect(), previous.as_ref()),
            Tab::Lanes => lanes,
            Tab::Sessions => sessions,
        };
        self.widths = None;

        let is_expected = |entry: &Entry| Some(entry.item.name()) == self.expected.as_deref();
        let was_selected = |entry: &Entry| previous.as_ref().is_some_and(|previous| previous.is(&entry.item));
        if let Some(index) = self.entries.iter().position(is_expected) {
            self.expected = None;
            self.selected = index;
        } else if let Some(index) = self.entries.iter().position(was_selected) {
            self.selected = index;
        } else {
            self.selected = self.selected.min(self.entries.len().saturating_sub(1));
        }
    }

    /// Gives the entries that need the person. One that has just been settled stays in place while it is selected, so
    /// that the person sees the outcome, and a second key press cannot hit another entry.
    fn needs(&self, mut all: Vec<Entry>, selected: Option<&Item>) -> Vec<Entry> {
        let is_settled = |entry: &Entry| !entry.needs_person && selected.is_some_and(|item| item.is(&entry.item));
        let settled = all.iter().position(is_settled).map(|index| all.remove(index));
        all.retain(|entry| entry.needs_person);
        // Blocked agents come before lanes, since their requests may time out.
        all.sort_by_key(|entry| match &entry.item {
            Item::Session(session) => 2 * session.urgency(),
            Item::Lane(_) => 1,
        });
        if let Some(settled) = settled {
            all.insert(self.selected.min(all.len()), settled);
        }
        all
    }

    fn matches_filter(&self, name: &str) -> bool {
        self.filter.is_empty() || name.to_lowercase().contains(&self.filter.to_lowercase())
    }

    /// Only a stuck or ready lane is marked as needing the person. If a lane waits on another, or on a request of its
    /// worker's, that one is marked instead.
    fn lane_entries(&self) -> Vec<Entry> {
        let mut lanes: Vec<_> = self.lanes().filter(|lane| self.matches_filter(&lane.name)).collect();
        lanes.sort_by_key(|lane| lane.urgency());
        let entry = |lane: &Arc<LaneView>| Entry {
            needs_person: lane.needs_person
                && matches!(lane.stage, LaneStage::Stuck | LaneStage::Ready | LaneStage::Proposed),
            item: Item::Lane(lane.clone()),
            prefix: String::new(),
        };
        lanes.into_iter().map(entry).collect()
    }

    /// A lane handles the results of its worker and reviewers, so those need the person only when blocked or paused.
    fn session_entries(&self, selected: Option<&Item>) -> Vec<Entry> {
        let lanes: HashSet<_> = self.lanes().map(|lane| &lane.name).collect();
        let is_in_lane = |session: &SessionView| lanes.contains(session.subject.as_ref().unwrap_or(&session.name));
        let is_finished =
            |session: &SessionView| session.state == State::Stopped && (session.review_box || is_in_lane(session));
        let needs_person = |session: &SessionView| {
            let is_held_up = session.state == State::Blocked || session.limited_until.is_some();
            session.needs_someone() && (is_held_up || !(is_in_lane(session) || is_finished(session)))
        };
        let is_shown = |session: &&Arc<SessionView>| {
            let is_selected = selected.is_some_and(|item| item.is(&Item::Session(Arc::clone(session))));
            self.matches_filter(&session.name)
                && (!is_finished(session) || !self.filter.is_empty() || is_selected || needs_person(session))
        };
        let nodes = tree::arrange(&Vec::from_iter(self.sessions().filter(is_shown)));
        let entry = |(session, prefix): tree::Node| Entry {
            needs_person: needs_person(&session),
            item: Item::Session(session),
            prefix: if self.tab == Tab::Sessions { prefix } else { String::new() },
        };
        nodes.into_iter().map(entry).collect()
    }
}
