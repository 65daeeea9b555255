//! Every request, with the type of its answer and its properties. A row reads:
//!
//! ```text
//! Type { its fields } = "its word in JSON" -> its answer:
//!     About, Who, Effect, Environment, Priority, Inside, [the parts that it carries];
//! ```
//!
//! A row with no braces is for a type that `wire/` defines. `row.rs` explains the columns, and `parts.rs` the parts.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::parts::Parts;
use super::row::{About, Ask, Effect, Environment, Inside, Priority, Row, Who, requests};
use crate::api::wire::{self, *};
use crate::base::time::Time;

requests! {
    enum Request;

    // A session's life.

    NewSession = "create" -> Starting:
        NewName, Known, Change, WithEnv, Normal, OwnFamily, [new_session()];
    /// Removes all of the sessions or none, and then their worktrees. `is_unasked` says that nobody has asked for this
    /// removal, so an ignored file that an agent has written counts as work too.
    Delete { names: Vec<String>, force: bool, #[serde(default, rename = "isUnasked")] is_unasked: bool }
        = "delete" -> Vec<Removed>:
        Sessions, Known, Change, WithEnv, Urgent, OwnFamily, [names(names)];
    /// Fails where `Delete` would, and removes nothing.
    RehearseDelete { names: Vec<String>, force: bool } = "rehearseDelete" -> Vec<Removed>:
        Sessions, Known, Change, WithEnv, Normal, Refused, [names(names)];
    Stop { names: Vec<String> } = "stop" -> Vec<SessionView>:
        Sessions, Known, Change, NoEnv, Urgent, OwnFamily, [names(names)];
    Resume { names: Vec<String>, #[serde(default)] variables: Env } = "resume" -> Vec<SessionView>:
        Sessions, Known, Change, WithEnv, Normal, OwnFamily, [names(names), variables(variables)];
    Reset { name: String } = "reset" -> SessionView:
        Sessions, Known, Change, NoEnv, Normal, OwnFamily, [names(name)];
    Handoff { name: String, harness: String } = "handoff" -> SessionView:
        Sessions, Known, Change, WithEnv, Normal, Refused, [names(name)];
    Set { name: String, settings: BTreeMap<String, String>, #[serde(default)] rules: RuleChange } = "set" -> SessionView:
        Sessions, Known, Change, NoEnv, Normal, Refused, [names(name), rules(rules)];
    Tag { name: String, set: BTreeMap<String, String>, remove: Vec<String>, ttl: Option<Duration> } = "tag" -> SessionView:
        Sessions, Known, Change, NoEnv, Normal, OwnFamily, [names(name)];
    /// Gives the socket of a terminal session's keeper.
    Terminal { name: String, access: Access } = "terminal" -> PathBuf:
        Sessions, Known, Change, WithEnv, Normal, Refused, [names(name)];
    GateRequest = "gate" -> Convening:
        Sessions, Known, Change, WithEnv, Normal, Refused, [names(session), files(files), origin(origin), rules(rules)];

    // Looking at sessions.

    /// With `watch`, it is answered again after every change.
    List { watch: bool } = "list" -> Vec<SessionView>:
        Sessions, Anyone, Look, NoEnv, Urgent, OwnFamily, [watch(watch)];
    Ls { filter: SessionFilter } = "ls" -> Listing<Vec<SessionView>>:
        Sessions, Anyone, Look, NoEnv, Urgent, OwnFamily, [];
    /// Gives the text that `ls` prints to a pipe. A process that has only just started is several times slower at it.
    LsLines { filter: SessionFilter } = "ls.lines" -> Listing<String>:
        Sessions, Anyone, Look, NoEnv, Urgent, OwnFamily, [];
    Show { name: String } = "show" -> Details:
        Sessions, Anyone, Look, NoEnv, Normal, OwnFamily, [names(name)];
    /// An empty page ends the past. With `follow`, the position reached comes next, and then pages of pieces.
    LogQuery = "log" -> Page<Record>:
        Sessions, Anyone, Look, NoEnv, Normal, OwnFamily, [names(name), watch(follow)];
    /// The first frame says where the events start.
    Events { since: Option<Seq> } = "events" -> Page<Event>:
        Sessions, Anyone, Watch, NoEnv, Normal, Refused, [];
    /// The newest hit comes first.
    Search = "search" -> Vec<Hit>:
        Sessions, Anyone, Look, NoEnv, Normal, Refused, [names(session)];
    UsageQuery = "usage" -> Vec<UsageRow>:
        Sessions, Anyone, Look, NoEnv, Normal, Refused, [since(since)];
    /// Gives the name of the caller's session, or none for the person.
    Identify {} = "identify" -> Option<String>:
        Caller, Known, Look, NoEnv, Normal, OwnFamily, [];

    // Messages and their results.

    SendMessage = "send" -> Progress:
        Sessions, Known, Change, WithEnv, Normal, AlsoAncestors, [names(name), deadline(until)];
    Harvest = "harvest" -> Harvesting:
        Sessions, Known, Change, NoEnv, Normal, OwnFamily, [names(names), names(targets), deadline(until)];
    /// It is answered in pages, until an empty one.
    Queue { name: String } = "queue" -> Vec<MessageView>:
        Sessions, Anyone, Look, NoEnv, Normal, OwnFamily, [names(name)];
    SendNow { name: String, message: MessageId } = "sendNow" -> Delivery:
        Sessions, Known, Change, WithEnv, Normal, Refused, [names(name)];
    Withdraw { name: String, message: MessageId } = "withdraw" -> ():
        Sessions, Known, Change, NoEnv, Normal, OwnFamily, [names(name)];
    /// The answer says whether a turn was running.
    Cancel { name: String } = "cancel" -> bool:
        Sessions, Known, Change, NoEnv, Urgent, OwnFamily, [names(name)];
    /// Withdraws the message if it is waiting, or cancels its turn if that is running.
    CancelMessage { name: String, message: MessageId } = "cancelMessage" -> ():
        Sessions, Known, Change, NoEnv, Normal, OwnFamily, [names(name)];
    /// Says that a signal for this session has been written, which may settle a task whose turn is over.
    Signalled { name: String } = "signalled" -> ():
        Caller, Anyone, Change, NoEnv, Normal, Refused, [];
    /// A signal from a sandbox, where the signal files are out of reach.
    Signal { nonce: u32, status: Status, summary: Option<String>, verdict: Option<Verdict> } = "signal" -> ():
        Caller, Known, Change, NoEnv, Normal, OwnFamily, [];
    /// The proxy has kept the caller from this host.
    HostRefused { host: String } = "hostRefused" -> ():
        Caller, Known, Change, NoEnv, Normal, OwnFamily, [];

    // Mail.

    /// It is answered in pages, until an empty one.
    InboxQuery = "inbox" -> Vec<MessageView>:
        Sessions, Known, Change, NoEnv, Normal, OwnFamily, [names(name), deadline(until)];
    Digest { name: Option<String>, thread: Option<String>, dry_run: bool } = "digest" -> wire::Digest:
        Sessions, Known, Change, WithEnv, Normal, OwnFamily, [names(name)];
    MarkRead { messages: Vec<MessageId> } = "markRead" -> ():
        Sessions, Known, Change, NoEnv, Normal, OwnFamily, [];

    // Permission requests and questions.

    Pending { name: Option<String> } = "pending" -> Vec<wire::Pending>:
        Sessions, Anyone, Look, NoEnv, Normal, OwnFamily, [names(name)];
    /// Allows or denies a permission request. `reason` tells the model why it is denied.
    Answer { name: String, id: Option<PermissionId>, choice: Choice, reason: Option<String> } = "answer" -> wire::Pending:
        Sessions, Known, Change, NoEnv, Normal, OwnFamily, [names(name)];
    /// Answers a question, with labels, their numbers, or free text.
    Choose { name: String, id: Option<PermissionId>, choices: Vec<String> } = "choose" -> wire::Pending:
        Sessions, Known, Change, NoEnv, Normal, OwnFamily, [names(name)];

    // Editors.

    /// It is answered again after every change. While the connection lasts, an editor has the session open.
    OpenChat { name: String, chat: ChatId } = "openChat" -> EditorView:
        Sessions, Known, Change, NoEnv, Normal, Refused, [names(name)];
    /// Closes the chat at once, as the end of the connection of `OpenChat` would.
    CloseChat { name: String, chat: ChatId } = "closeChat" -> ():
        Sessions, Known, Change, NoEnv, Normal, Refused, [names(name)];
    /// Replaces the MCP servers that an editor has given the session, if an editor made it.
    Equip { name: String, servers: McpServers } = "equip" -> ():
        Sessions, Known, Change, WithEnv, Normal, Refused, [names(name), servers(servers)];

    // Lanes.

    NewLane = "lane.add" -> AddedLane:
        NewName, Known, Change, WithEnv, Normal, Refused, [new_session(worker), names(after)];
    LaneImport = "lane.import" -> Imported:
        Lanes, Known, Change, WithEnv, Normal, Refused, [new_session(common.worker), names(common.after)];
    LaneRehearse = "lane.rehearse" -> Rehearsal:
        Lanes, Known, Change, WithEnv, Normal, Refused, [new_session(lane.worker)];
    /// Makes a lane like `common` of each issue that has the label.
    LaneWatch { common: NewLane, label: String } = "lane.watch" -> OrderView:
        Lanes, Known, Change, WithEnv, Normal, Refused, [new_session(common.worker), names(common.after)];
    LaneOrders {} = "lane.orders" -> Vec<OrderView>:
        Lanes, Anyone, Look, NoEnv, Normal, Refused, [];
    /// `cwd` decides between orders that have the same label.
    LaneUnwatch { label: Option<String>, cwd: PathBuf } = "lane.unwatch" -> OrderView:
        Lanes, Known, Change, NoEnv, Normal, Refused, [cwd(cwd)];
    LaneSet = "lane.set" -> AddedLane:
        Lanes, Known, Change, WithEnv, Normal, Refused, [names(name), names(after), cwd(cwd)];
    /// `reason` goes into the commit's message.
    LaneRevert { name: String, reason: Option<String>, variables: Env } = "lane.revert" -> AddedLane:
        Lanes, Known, Change, WithEnv, Normal, Refused, [names(name), variables(variables)];
    /// With no time, the pause begins at once.
    LanePause { at: Option<Time> } = "lane.pause" -> LanesPause:
        Lanes, Known, Change, NoEnv, Urgent, Refused, [later(at)];
    LaneResume {} = "lane.resume" -> LanesPause:
        Lanes, Known, Change, NoEnv, Normal, Refused, [];
    LaneReport { since: Option<Time> } = "lane.report" -> Report:
        Lanes, Anyone, Look, NoEnv, Normal, Refused, [since(since)];
    /// With `watch`, it is answered again after every change.
    LaneList { watch: bool } = "lane.list" -> Vec<LaneView>:
        Lanes, Anyone, Look, NoEnv, Normal, Refused, [watch(watch)];
    LaneShow { name: String } = "lane.show" -> LaneDetails:
        Lanes, Anyone, Look, NoEnv, Normal, Refused, [names(name)];
    /// With no names, it waits for all of the caller's lanes.
    LaneWait { names: Vec<String>, until: Option<Time> } = "lane.wait" -> LaneWaiting:
        Lanes, Known, Change, NoEnv, Normal, Refused, [names(names), deadline(until)];
    LaneRetry = "lane.retry" -> Vec<LaneView>:
        Lanes, Known, Change, WithEnv, Normal, Refused, [names(name), names(after), variables(variables)];
    LaneCancel { names: Vec<String> } = "lane.cancel" -> Vec<LaneView>:
        Lanes, Known, Change, NoEnv, Normal, Refused, [names(names)];
    LaneRemove { names: Vec<String>, force: bool } = "lane.remove" -> RemovedLanes:
        Lanes, Known, Change, WithEnv, Normal, Refused, [names(names)];
    LaneLand { names: Vec<String> } = "lane.land" -> Vec<LaneView>:
        Lanes, Known, Change, WithEnv, Normal, Refused, [names(names)];

    // An agent that works on another machine.

    /// Gives the caller as the host is to know it, or none for the person. The hub then collects the caller's mail
    /// there. While the connection lasts, the caller counts as waiting.
    Depart { host: String } = "depart" -> Option<Visitor>:
        Caller, Known, Change, WithEnv, Normal, Refused, [];
    /// Gives the hosts on which the caller has asked for anything.
    VisitedHosts {} = "visitedHosts" -> Vec<String>:
        Caller, Known, Look, NoEnv, Normal, OwnFamily, [];
    Collect = "collect" -> Collected:
        Sessions, Known, Change, NoEnv, Normal, Refused, [];
    /// Marks as read the copies that this hub has collected of the caller's messages on a host.
    MarkCopiesRead { host: String, messages: Vec<MessageId> } = "markCopiesRead" -> ():
        Caller, Known, Change, NoEnv, Normal, Refused, [];

    // The hub itself.

    HubStatus {} = "hubStatus" -> wire::HubStatus:
        Hub, Anyone, Look, NoEnv, Urgent, Refused, [];
    HubRestart {} = "hubRestart" -> wire::HubStatus:
        Hub, Anyone, Change, WithEnv, Normal, Refused, [];
    HubStop {} = "hubStop" -> wire::HubStatus:
        Hub, Known, EndHub, NoEnv, Urgent, Refused, [];
    /// When this connection closes, the hub of a private home stops everything and deletes that home.
    Lifeline {} = "lifeline" -> ():
        Hub, Anyone, EndHub, NoEnv, Normal, Refused, [];
}
