//! Requests that only read. Some go on for as long as the client listens.

use std::time::Duration;

use crate::api::display::columns;
use crate::api::request::{self, Ask};
use crate::api::wire::{Details, Event, Listing, LogQuery, Page, Record, Seq, SessionFilter, SessionView};
use crate::base::error::Result;
use crate::core::session::Session;
use crate::hub::connection::{Call, Connection, PAGE_BYTES, Serve, changed_before};

/// A watched list is sent no more often than this.
const LIST_PACE: Duration = Duration::from_millis(50);

impl Serve for request::Show {
    async fn serve(self, call: &Call<Self>) -> Result<Details> {
        call.hub.details(&self.name)
    }
}

impl Serve for request::Identify {
    async fn serve(self, call: &Call<Self>) -> Result<Option<String>> {
        call.caller.session().map(|own| Ok(call.hub.view(own)?.name)).transpose()
    }
}

impl Serve for request::Ls {
    async fn serve(self, call: &Call<Self>) -> Result<Listing<Vec<SessionView>>> {
        Ok(listing(call, &self.filter))
    }
}

impl Serve for request::LsLines {
    async fn serve(self, call: &Call<Self>) -> Result<Listing<String>> {
        let Listing { sessions, shown, hidden } = listing(call, &self.filter);
        Ok(Listing { sessions: columns::lines(&Vec::from_iter(&sessions), call.hub.now()), shown, hidden })
    }
}

fn listing(call: &Connection, filter: &SessionFilter) -> Listing<Vec<SessionView>> {
    let now = call.hub.now();
    // After a month of lanes most sessions are ones that only `--all` shows, so no view is made of those.
    let is_past = |session: &Session| session.is_retired() || (session.spec.single_use && session.run().is_none());
    let (mut sessions, total) = call.hub.read(|core, _| {
        let visible = || core.sessions().filter(|session| core.is_visible_to(call.caller, session.id));
        let candidates = visible().filter(|session| filter.all || !is_past(session));
        let views: Vec<_> = candidates.map(|session| call.hub.view_of(core, session, now)).collect();
        (views, visible().count())
    });
    sessions.retain(|session| filter.matches(session));
    sessions.sort_by_cached_key(SessionView::urgency);
    Listing { shown: sessions.len(), hidden: total - sessions.len(), sessions }
}

impl Serve for request::List {
    async fn serve(self, call: &Call<Self>) -> Result<Vec<SessionView>> {
        let hub = &call.hub;
        answer_with_list(call, self.watch, || {
            let mut views: Vec<_> = hub.read(|core, now| {
                let visible = core.sessions().filter(|session| core.is_visible_to(call.caller, session.id));
                visible.map(|one| hub.view_of(core, one, now)).collect()
            });
            // A watcher gets the time rounded down to the second, or every chunk of a reply would be a change.
            for at in views.iter_mut().filter(|_| self.watch).flat_map(|view| &mut view.heard_at) {
                at.0 -= at.0 % 1000;
            }
            Ok(views)
        })
        .await
    }
}

/// Gives the list. For a request that watches, it instead sends the list now and after each change.
pub async fn answer_with_list<R: Ask<Answer: PartialEq>>(
    call: &Call<R>,
    watch: bool,
    mut list: impl FnMut() -> Result<R::Answer>,
) -> Result<R::Answer> {
    let mut touched = call.hub.news.touched.subscribe();
    let mut told = None;
    loop {
        let views = list()?;
        if !watch {
            return Ok(views);
        }
        if told.as_ref() != Some(&views) {
            call.tell(&views).await?;
            told = Some(views);
        }
        tokio::time::sleep(LIST_PACE).await;
        changed_before(&mut touched, None).await;
    }
}

impl Serve for LogQuery {
    async fn serve(self, call: &Call<Self>) -> Result<Page<Record>> {
        let hub = call.hub.clone();
        let id = hub.find(&self.name)?;
        let mut changes = hub.news.watch(id);
        let seq = |record: &Record| record.seq;
        let turns = hub.read_session(id, |session| session.turns.count)?;
        let mut after = match self.last_turns {
            Some(last) if last < turns => hub.store.start_of_turn(id, turns - last + 1)?,
            _ => 0,
        };
        after = after.max(self.since.unwrap_or(0));

        // A follower that gives its position has lost a hub, and has been sent the past already.
        if !(self.follow && self.since.is_some()) {
            let end = if self.follow { hub.store.last_record(id)? } else { Seq::MAX };
            while send_page(call, hub.store.records(id, self.turn, (after, end), PAGE_BYTES)?, seq, &mut after).await? {
            }
            after = end;
        }
        if !self.follow {
            return Ok(Page::Items(Vec::new()));
        }
        call.tell(Page::Items(Vec::new())).await?;
        call.tell(Page::Reached(after)).await?;
        loop {
            while send_page(call, hub.store.pieces(id, self.turn, after, PAGE_BYTES)?, seq, &mut after).await? {}
            // The stream ends with an error once the session has been removed.
            hub.read_session(id, |_| ())?;
            changed_before(&mut changes, None).await;
        }
    }
}

/// Sends the items and moves `after` past them. It says whether there were any.
async fn send_page<T>(
    call: &Call<impl Ask<Answer = Page<T>>>,
    items: Vec<T>,
    seq: fn(&T) -> Seq,
    after: &mut Seq,
) -> Result<bool> {
    let Some(last) = items.last() else { return Ok(false) };
    *after = seq(last);
    call.tell(Page::Items(items)).await?;
    tokio::task::yield_now().await;
    Ok(true)
}

impl Serve for request::Events {
    async fn serve(self, call: &Call<Self>) -> Result<Page<Event>> {
        let mut events = call.hub.news.events.subscribe();
        let mut after = match self.since {
            Some(since) => since,
            None => call.hub.store.last_event()?,
        };
        call.tell(Page::Reached(after)).await?;
        loop {
            let page = call.hub.store.events(after, PAGE_BYTES)?;
            if !send_page(call, page, |event| event.seq, &mut after).await? {
                changed_before(&mut events, None).await;
            }
        }
    }
}
