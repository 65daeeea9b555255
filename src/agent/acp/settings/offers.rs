//! The options that an agent offers, such as its modes and models.

use serde_json::Value;

use crate::agent::acp::Connection;
use crate::agent::acp::opening::Opening;
use crate::core::session::protocol::Offer;

impl Connection {
    /// Takes the offers in the response that opened a session. One that resumed a session may name none.
    pub fn take_opening_offers(&mut self, result: &Value, opening: Opening) {
        let mut offers = offers_in(result);
        if opening == Opening::New {
            for offer in offers.iter_mut().filter(|offer| offer.key == "mode") {
                offer.opened_with = Some(offer.current.clone());
            }
            self.offers = offers;
        } else if !offers.is_empty() {
            self.carry_over_opening_values(&mut offers);
            self.offers = offers;
        }
    }

    /// Takes in a new list of config options, if this holds one.
    pub fn note_offers(&mut self, holder: &Value) {
        let mut newer = offers_in(holder);
        if newer.is_empty() {
            return;
        }
        self.carry_over_opening_values(&mut newer);
        self.offers.retain(|old| old.id.is_none() && newer.iter().all(|new| new.key != old.key));
        self.offers.extend(newer);
    }

    pub fn note_current(&mut self, key: &str, value: &str) {
        for offer in self.offers.iter_mut().filter(|offer| offer.key == key) {
            offer.current = value.into();
        }
    }

    fn carry_over_opening_values(&self, newer: &mut [Offer]) {
        for new in newer {
            let old = self.offers.iter().find(|old| old.key == new.key);
            new.opened_with = old.and_then(|old| old.opened_with.clone());
        }
    }
}

/// The agent's config options, then its older `modes` and `models` where no option stands for them.
fn offers_in(result: &Value) -> Vec<Offer> {
    let options = items(&result["configOptions"]);
    let mut offers: Vec<Offer> = Vec::new();
    for option in options {
        let (Some(id), Some(current)) = (option["id"].as_str(), option["currentValue"].as_str()) else { continue };
        let category = option["category"].as_str().unwrap_or(id);
        let is_key_taken =
            options.iter().any(|other| other["id"] == category) || offers.iter().any(|offer| offer.key == category);
        // Choices may come in groups.
        let choices = items(&option["options"]).iter().flat_map(|choice| match choice.get("options") {
            Some(group) => items(group),
            None => std::slice::from_ref(choice),
        });
        offers.push(Offer {
            key: if matches!(category, "mode" | "model") && !is_key_taken { category } else { id }.into(),
            current: current.into(),
            opened_with: None,
            choices: texts(choices, "value"),
            harmless: matches!(category, "model" | "thought_level"),
            is_effort: category == "thought_level",
            id: Some(id.into()),
        });
    }
    for (key, holder, current, list, id) in [
        ("mode", &result["modes"], "currentModeId", "availableModes", "id"),
        ("model", &result["models"], "currentModelId", "availableModels", "modelId"),
    ] {
        let Some(current) = holder[current].as_str() else { continue };
        if offers.iter().all(|offer| offer.key != key) {
            offers.push(Offer {
                key: key.into(),
                current: current.into(),
                choices: texts(items(&holder[list]).iter(), id),
                harmless: key == "model",
                ..Offer::default()
            });
        }
    }
    offers
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn texts<'a>(items: impl Iterator<Item = &'a Value>, field: &str) -> Vec<String> {
    items.filter_map(|item| item[field].as_str().map(String::from)).collect()
}
