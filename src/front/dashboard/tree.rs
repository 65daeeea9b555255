//! Sessions under their parents. A family is as urgent as its most urgent member, so nobody who needs the person is
//! buried under a parent that does not.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use crate::api::wire::SessionView;

pub struct Node {
    pub session: Rc<SessionView>,
    /// The tree lines that are drawn before its name.
    pub prefix: String,
}

/// Sessions of equal urgency keep their order. One whose parent is not among them is a root.
pub fn arrange(sessions: &[&Rc<SessionView>]) -> Vec<Node> {
    let names: HashSet<&str> = sessions.iter().map(|session| &*session.name).collect();
    let mut children: HashMap<Option<&str>, Vec<&Rc<SessionView>>> = HashMap::new();
    for session in sessions {
        let parent = session.parent.as_deref().filter(|parent| names.contains(parent));
        children.entry(parent).or_default().push(session);
    }
    families(None, &children)
}

/// The descendants of `parent` in the order of the list: each child, followed by its own descendants.
fn families(parent: Option<&str>, children: &HashMap<Option<&str>, Vec<&Rc<SessionView>>>) -> Vec<Node> {
    let heads = children.get(&parent).into_iter().flatten();
    let mut found: Vec<_> = heads.map(|head| (*head, families(Some(&head.name), children))).collect();
    found.sort_by_cached_key(|(head, descendants)| {
        descendants.iter().map(|node| node.session.urgency()).fold(head.urgency(), u8::min)
    });
    let count = found.len();
    let mut nodes = Vec::new();
    for (index, (head, descendants)) in found.into_iter().enumerate() {
        let (own_prefix, indent) = match parent {
            None => ("", ""),
            Some(_) if index + 1 == count => ("└ ", "  "),
            Some(_) => ("├ ", "│ "),
        };
        nodes.push(Node { session: head.clone(), prefix: own_prefix.into() });
        for node in descendants {
            nodes.push(Node { prefix: format!("{indent}{}", node.prefix), ..node });
        }
    }
    nodes
}
