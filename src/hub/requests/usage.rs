//! `usage`: adding up what the store has of each session and day.

use std::collections::BTreeMap;

use crate::api::wire::{Group, Grouping, Usage, UsageQuery, UsageRow};
use crate::base::error::Result;
use crate::hub::connection::{Call, Serve};
use crate::hub::store::Label;

impl Serve for UsageQuery {
    async fn serve(self, call: &Call<Self>) -> Result<Vec<UsageRow>> {
        let hub = &call.hub;
        let mut labels = hub.store.labels_of_removed_sessions()?;
        hub.read(|core, now| labels.extend(core.sessions().map(|session| (session.id, Label::of(session, now)))));
        labels.retain(|_, label| self.tags.iter().all(|filter| filter.matches(&label.tags)));
        let lanes = if self.by == Grouping::Lane { hub.store.paying_lanes()? } else { BTreeMap::new() };

        let mut groups: BTreeMap<Group, Vec<Usage>> = BTreeMap::new();
        for spent in hub.store.spent_since(self.since.unwrap_or_default(), hub.now())? {
            let Some(label) = labels.get(&spent.session) else { continue };
            let group = match self.by {
                Grouping::Session => Group::Session(label.name.clone()),
                Grouping::Harness => Group::Harness(spent.harness),
                Grouping::Day => Group::Day(spent.day.timestamp().strftime("%F").to_string()),
                Grouping::Lane => match lanes.get(&spent.session) {
                    Some(lane) => Group::Lane(lane.clone()),
                    None => continue,
                },
            };
            add(groups.entry(group).or_default(), spent.usage);
        }
        let rows = |(group, sums): (Group, Vec<Usage>)| {
            sums.into_iter().map(move |usage| UsageRow { group: group.clone(), usage })
        };
        Ok(groups.into_iter().flat_map(rows).collect())
    }
}

/// Costs in different currencies are never added up. Tokens go to the first sum.
fn add(sums: &mut Vec<Usage>, more: Usage) {
    let fits = |sum: &&mut Usage| more.currency.is_none() || sum.currency.is_none() || sum.currency == more.currency;
    match sums.iter_mut().find(fits) {
        Some(sum) => sum.add(&more),
        None => sums.push(more),
    }
}
