//! Sessions under their parents. A family is as urgent as its most urgent member, so nobody who needs the person is
//! buried under a parent that does not.

use std::collections::{HashMap, HashSet};

use crate::wire::SessionView;

pub struct Node {
    pub session: SessionView,
    /// The lines that lead to it from its parent.
    pub twig: String,
}

/// Sessions of equal urgency keep their order. One whose parent is not among them is a root.
pub fn arrange(sessions: &[&SessionView]) -> Vec<Node> {
    let names: HashSet<&str> = sessions.iter().map(|session| &*session.name).collect();
    let mut children: HashMap<Option<&str>, Vec<&SessionView>> = HashMap::new();
    for session in sessions {
        children.entry(session.parent.as_deref().filter(|parent| names.contains(parent))).or_default().push(session);
    }
    families(None, &children)
}

fn families(parent: Option<&str>, children: &HashMap<Option<&str>, Vec<&SessionView>>) -> Vec<Node> {
    let heads = children.get(&parent).into_iter().flatten();
    let mut found: Vec<_> = heads.map(|head| (*head, families(Some(&head.name), children))).collect();
    found.sort_by_cached_key(|(head, below)| {
        below.iter().map(|node| node.session.urgency()).fold(head.urgency(), u8::min)
    });
    let (count, mut nodes) = (found.len(), Vec::new());
    for (index, (head, below)) in found.into_iter().enumerate() {
        let (twig, trunk) = match parent {
            None => ("", ""),
            Some(_) if index + 1 == count => ("└ ", "  "),
            Some(_) => ("├ ", "│ "),
        };
        nodes.push(Node { session: head.clone(), twig: twig.into() });
        nodes.extend(below.into_iter().map(|node| Node { twig: format!("{trunk}{}", node.twig), ..node }));
    }
    nodes
}
