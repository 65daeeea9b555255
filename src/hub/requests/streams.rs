//! Requests that only read, and may go on for as long as the client listens.

use std::time::Duration;

use super::{Connection, PAGE_BYTES, changed_before};
use crate::api::display::columns;
use crate::api::wire::{Listing, LogQuery, Record, Seq, SessionFilter};
use crate::base::error::Result;
use crate::core::session::Session;

/// A watched list is sent no more often than this.
pub const LIST_PACE: Duration = Duration::from_millis(50);

pub async fn ls(call: &mut Connection, filter: &SessionFilter, as_lines: bool) -> Result<()> {
    let now = call.hub.now();
    // After a month of lanes most sessions are ones that only `--all` shows, so no view is made of those.
    let is_past = |session: &Session| session.is_retired() || (session.spec.single_use && session.run().is_none());
    let (all, total) = call.hub.read(|core, _| {
        let candidates = core.sessions().filter(|session| filter.all || !is_past(session));
        let views: Vec<_> = candidates.map(|session| call.hub.view_of(core, session, now)).collect();
        (views, core.session_count())
    });
    let mut sessions: Vec<_> = all.iter().filter(|session| filter.matches(session)).collect();
    sessions.sort_by_key(|session| session.urgency());
    let shown = sessions.len();
    let hidden = total - shown;
    if as_lines {
        call.reply(Listing { sessions: columns::lines(&sessions, now), shown, hidden }).await
    } else {
        call.reply(Listing { sessions, shown, hidden }).await
    }
}

pub async fn list(call: &mut Connection, watch: bool) -> Result<()> {
    let mut touched = call.hub.news.touched.subscribe();
    let mut told = None;
    loop {
        let mut views: Vec<_> =
            call.hub.read(|core, now| core.sessions().map(|session| call.hub.view_of(core, session, now)).collect());
        if !watch {
            return call.reply(views).await;
        }
        // The time is rounded down to the second, or every chunk of a reply would be a change.
        for view in &mut views {
            if let Some(at) = &mut view.heard_at {
                at.0 -= at.0 % 1000;
            }
        }
        if told.as_ref() != Some(&views) {
            call.reply(&views).await?;
            told = Some(views);
        }
        tokio::time::sleep(LIST_PACE).await;
        changed_before(&mut touched, None).await;
    }
}

pub async fn log(call: &mut Connection, query: LogQuery) -> Result<()> {
    let hub = call.hub.clone();
    let id = hub.find(&query.name)?;
    let mut changes = hub.news.watch(id);
    let turns = hub.read(|core, _| core.session(id).map(|session| session.turns))?;
    let mut after = match query.last_turns {
        Some(last) if last < turns => hub.store.start_of_turn(id, turns - last + 1)?,
        _ => 0,
    };
    after = after.max(query.since.unwrap_or(0));

    // A follower that says where it was has had all before that, pieces included.
    if !(query.follow && query.since.is_some()) {
        let end = if query.follow { hub.store.last_record(id)? } else { Seq::MAX };
        while send_page(call, hub.store.records(id, query.turn, (after, end), PAGE_BYTES)?, &mut after).await? {}
        after = end;
    }
    call.reply(Vec::<Record>::new()).await?;
    if !query.follow {
        return Ok(());
    }
    call.reply(after).await?;
    loop {
        while send_page(call, hub.store.pieces(id, query.turn, after, PAGE_BYTES)?, &mut after).await? {}
        // The stream ends with an error once the session has been removed.
        if let Some(error) = hub.read(|core, _| core.session(id).err()) {
            return Err(error);
        }
        changed_before(&mut changes, None).await;
    }
}

/// Sends the records and moves `after` past them. It says whether there were any.
async fn send_page(call: &mut Connection, records: Vec<Record>, after: &mut Seq) -> Result<bool> {
    let Some(last) = records.last() else { return Ok(false) };
    *after = last.seq;
    call.reply(records).await?;
    tokio::task::yield_now().await;
    Ok(true)
}

pub async fn events(call: &mut Connection, since: Option<Seq>) -> Result<()> {
    let mut events = call.hub.news.events.subscribe();
    let mut after = match since {
        Some(since) => since,
        None => call.hub.store.last_event()?,
    };
    call.reply(after).await?;
    loop {
        let page = call.hub.store.events(after, PAGE_BYTES)?;
        match page.last() {
            Some(last) => {
                after = last.seq;
                call.reply(page).await?;
                tokio::task::yield_now().await;
            }
            None => {
                changed_before(&mut events, None).await;
            }
        }
    }
}
