//! What the server keeps in memory while an agent reads it a page at a time.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use crate::base::threads::lock;

/// The most entries that are kept. A further one pushes out the oldest.
const ENTRIES: usize = 16;

const LIFE: Duration = Duration::from_secs(3600);

type Entries<K, V> = VecDeque<(K, Arc<V>)>;

pub struct Shelf<K, V>(Mutex<Entries<K, V>>);

impl<K: PartialEq + Send, V: Send + Sync> Shelf<K, V> {
    pub const fn new() -> Self {
        Self(Mutex::new(VecDeque::new()))
    }

    pub fn get(&self, key: &K) -> Option<Arc<V>> {
        self.entries().iter().find(|(own, _)| own == key).map(|(_, value)| value.clone())
    }

    /// Adds an entry. Call it inside the server's runtime, where a task removes the entry after [`LIFE`].
    pub fn put(&'static self, key: K, value: Arc<V>) {
        let expiring = Arc::downgrade(&value);
        let mut entries = self.entries();
        entries.retain(|(own, _)| *own != key);
        entries.truncate(ENTRIES - 1);
        entries.push_front((key, value));
        tokio::spawn(async move {
            tokio::time::sleep(LIFE).await;
            self.entries().retain(|(_, value)| Arc::as_ptr(value) != expiring.as_ptr());
        });
    }

    fn entries(&self) -> MutexGuard<'_, Entries<K, V>> {
        lock(&self.0)
    }
}
