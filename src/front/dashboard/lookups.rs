//! What is read for a page or a row of choices. Each opens at once, and is filled when the news comes.

use super::app::{App, Prompt, Zoom};
use super::feeds::{Found, News};
use super::form::Choices;
use super::list::Item;
use super::page::{Content, Page};
use super::text::patch_text;
use crate::api::request;
use crate::base::threads;
use crate::client::Client;

impl App {
    fn look_up(&mut self, look: impl FnOnce(&Client) -> Found + Send + 'static) {
        self.lookup_number += 1;
        let (number, client, news) = (self.lookup_number, self.client.clone(), self.news.clone());
        if let Err(error) = threads::spawn(move || drop(news.send(News::Found(number, look(&client))))) {
            self.notice = Some(error.into());
        }
    }

    pub fn show_diff(&mut self, item: Item) {
        let (name, is_lane) = (item.name().to_owned(), matches!(item, Item::Lane(_)));
        self.zoom = Some(Zoom { item, page: Some(Page::default()) });
        self.look_up(move |client| {
            let patch = if is_lane { client.lane_patch(&name) } else { client.diff(&name, false) };
            Found::Page(patch.map_or_else(Content::Failed, |patch| Content::Diff(patch_text(&patch))))
        });
    }

    /// The choices are the harnesses that can run on the machine of this name, with its default first.
    pub fn choose_harness(&mut self, name: &str, prompt: Prompt) {
        let host = self.client.host_of(name).map(String::from);
        self.prompt = Some(prompt);
        self.look_up(move |client| {
            Found::Harnesses(client.on(host.as_deref()).harnesses().map(|(mut harnesses, _)| {
                harnesses.retain(|harness| harness.installed || harness.npx);
                harnesses.sort_by_key(|harness| !harness.default);
                harnesses.into_iter().map(|harness| harness.name).collect()
            }))
        });
    }

    /// An agent lists its models only once it runs, so they are taken from the latest session of the form's harness.
    pub fn find_models(&mut self) {
        let Some(Prompt::Form(form)) = &mut self.prompt else { return };
        form.offer_models(Vec::new());
        let sessions = self.list.sessions().filter(|session| Some(&session.harness) == form.harness());
        let example = sessions.max_by_key(|session| session.updated_at).map(|session| session.name.clone());
        self.look_up(move |client| {
            let details = example.and_then(|name| client.ask(request::Show { name }).ok());
            let options = details.into_iter().flat_map(|details| details.agent.options);
            Found::Models(options.filter(|option| option.key == "model").flat_map(|option| option.choices).collect())
        });
    }

    pub fn take_found(&mut self, found: Found) {
        match (found, &mut self.prompt) {
            (Found::Page(content), _) => {
                if let Some(page) = self.page().filter(|page| matches!(page.content, Content::Awaited)) {
                    page.fill(content);
                }
            }
            (Found::Harnesses(Err(error)), _) => self.notice = Some(error.into()),
            (Found::Harnesses(Ok(mut names)), Some(Prompt::Handoff(name, choices))) => {
                names.retain(|harness| self.list.session(name).is_none_or(|session| session.harness != *harness));
                *choices = Choices::of(names);
            }
            (Found::Harnesses(Ok(names)), Some(Prompt::Review(_, choices))) => *choices = Choices::of(names),
            (Found::Harnesses(Ok(names)), Some(Prompt::Form(form))) => {
                form.offer_agents(Choices::of(names));
                self.find_models();
            }
            (Found::Models(models), Some(Prompt::Form(form))) => form.offer_models(models),
            _ => {}
        }
    }
}
