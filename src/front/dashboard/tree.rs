//! Sessions under their parents. A family is as urgent as its most urgent member, so nobody who needs the person is
//! buried under a parent that does not.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::api::wire::SessionView;

/// A session, and the tree lines that are drawn before its name.
pub type Node = (Arc<SessionView>, String);

/// Sessions of equal urgency keep their order. One whose parent is not among them is a root.
pub fn arrange(sessions: &[&Arc<SessionView>]) -> Vec<Node> {
    let names: HashSet<&str> = sessions.iter().map(|session| &*session.name).collect();
    let mut children: HashMap<Option<&str>, Vec<&Arc<SessionView>>> = HashMap::new();
    for session in sessions {
        let parent = session.parent.as_deref().filter(|parent| names.contains(parent));
        children.entry(parent).or_default().push(session);
    }
    families(None, &children)
}

/// The descendants of `parent` in the order of the list: each child, followed by its own descendants.
fn families(parent: Option<&str>, children: &HashMap<Option<&str>, Vec<&Arc<SessionView>>>) -> Vec<Node> {
    let heads = children.get(&parent).into_iter().flatten();
    let mut found: Vec<_> = heads.map(|head| (*head, families(Some(&head.name), children))).collect();
    found.sort_by_cached_key(|(head, descendants)| {
        descendants.iter().map(|(session, _)| session.urgency()).fold(head.urgency(), u8::min)
    });
    let count = found.len();
    let mut nodes = Vec::new();
    for (index, (head, descendants)) in found.into_iter().enumerate() {
        let (own_prefix, indent) = match parent {
            None => ("", ""),
            Some(_) if index + 1 == count => ("└ ", "  "),
            Some(_) => ("├ ", "│ "),
        };
        nodes.push((head.clone(), own_prefix.into()));
        nodes.extend(descendants.into_iter().map(|(session, prefix)| (session, format!("{indent}{prefix}"))));
    }
    nodes
}
