//! Every error's code: the word that scripts see, and the exit code that goes with it. Add, and never rename.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

macro_rules! codes {
    ($($variant:ident = $word:literal => $exit_code:literal,)+) => {
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub enum Code {
            $(#[serde(rename = $word)] $variant,)+
            /// A newer build's code, which is passed on as it is.
            #[serde(untagged)]
            Unknown(Box<str>),
        }

        impl Code {
            pub const WORDS: &[&str] = &[$($word,)+];

            pub fn word(&self) -> &str {
                match self {
                    $(Self::$variant => $word,)+
                    Self::Unknown(word) => word,
                }
            }

            pub fn exit_code(&self) -> u8 {
                match self {
                    $(Self::$variant => $exit_code,)+
                    Self::Unknown(_) => 1,
                }
            }
        }
    };
}

codes! {
    // A mistake in the command, or in the configuration.
    Usage = "usage" => 2,
    UsageAmbiguous = "usage.ambiguous" => 2,
    UsageGitInProgress = "usage.git_in_progress" => 2,
    UsageHomeInCheckout = "usage.home_in_checkout" => 2,
    UsageIdReused = "usage.id_reused" => 2,
    UsageNoBase = "usage.no_base" => 2,
    UsageNoCommit = "usage.no_commit" => 2,
    UsageNoDirectory = "usage.no_directory" => 2,
    UsageNoGate = "usage.no_gate" => 2,
    UsageNoIdentity = "usage.no_identity" => 2,
    UsageNoRepository = "usage.no_repository" => 2,
    UsageNoProject = "usage.no_project" => 2,
    UsageTickets = "usage.tickets" => 2,
    UsageRequest = "usage.request" => 2,
    AttachmentRefused = "attachment.refused" => 2,
    ConfigInvalid = "config.invalid" => 2,
    ConfigNoHarness = "config.no_harness" => 2,
    ConfigNoHome = "config.no_home" => 2,
    ConfigUntrusted = "config.untrusted" => 2,
    ConfigUnknownServer = "config.unknown_server" => 2,
    ConfigUnknownHarness = "config.unknown_harness" => 2,
    LimitExceeded = "limit.exceeded" => 2,
    SettingInvalid = "setting.invalid" => 2,
    SettingUnknown = "setting.unknown" => 2,

    // The wait has ended, and the work goes on.
    Timeout = "timeout" => 3,

    // There is no such thing.
    SessionNotFound = "session.not_found" => 4,
    MessageNotFound = "message.not_found" => 4,
    PermissionNotFound = "permission.not_found" => 4,
    ConversationNotFound = "conversation.not_found" => 4,
    HarvestNothing = "harvest.nothing" => 4,
    LaneNotFound = "lane.not_found" => 4,
    HostNotFound = "host.not_found" => 4,
    ForgeNotFound = "forge.not_found" => 4,

    // A rule refuses it.
    NotPermitted = "not_permitted" => 6,
    Deadlock = "deadlock" => 6,
    RmNeedsForce = "rm.needs_force" => 6,
    RetryNotFailed = "retry.not_failed" => 6,
    LaneAwaited = "lane.awaited" => 6,
    LaneWrongStage = "lane.wrong_stage" => 6,
    InboxDigestReviewBox = "inbox_digest.review_box" => 6,
    SteerBlocked = "steer.blocked" => 6,
    SteerNoTurn = "steer.no_turn" => 6,
    SteerOwnTurn = "steer.own_turn" => 6,
    SteerPersonWaiting = "steer.person_waiting" => 6,
    SteerReviewBox = "steer.review_box" => 6,
    SteerUnsupported = "steer.unsupported" => 6,

    // The agent failed.
    AgentAuthRequired = "agent.auth_required" => 1,
    AgentCutOff = "agent.cut_off" => 1,
    AgentDenied = "agent.denied" => 1,
    AgentEmptyTurn = "agent.empty_turn" => 1,
    AgentError = "agent.error" => 1,
    AgentExited = "agent.exited" => 1,
    AgentFailed = "agent.failed" => 1,
    AgentNoDirectory = "agent.no_directory" => 1,
    AgentNotFound = "agent.not_found" => 1,
    AgentProtocol = "agent.protocol" => 1,
    AgentRefused = "agent.refused" => 1,
    AgentStartTimeout = "agent.start_timeout" => 1,
    AgentUnresponsive = "agent.unresponsive" => 1,
    TurnStalled = "turn.stalled" => 1,
    TerminalMultiLine = "terminal.multi_line" => 1,
    TerminalNoReply = "terminal.no_reply" => 1,
    TerminalNoTurnEnd = "terminal.no_turn_end" => 1,
    TerminalNotSubmitted = "terminal.not_submitted" => 1,
    Reset = "reset" => 1,
    SignalWrongNonce = "signal.wrong_nonce" => 1,

    // The session cannot do that as it is.
    BudgetExceeded = "budget.exceeded" => 1,
    SessionBusy = "session.busy" => 1,
    LaneExists = "lane.exists" => 1,
    SessionExists = "session.exists" => 1,
    ConfigExists = "config.exists" => 1,
    HostExists = "host.exists" => 1,
    SessionSpent = "session.spent" => 1,
    SessionStopped = "session.stopped" => 1,
    SessionWaiting = "session.waiting" => 1,
    ReviewEmpty = "review.empty" => 1,
    ReviewNoVerdict = "review.no_verdict" => 1,

    // Why a lane is stuck.
    CheckCannotStart = "check.cannot_start" => 1,
    LaneNoPort = "lane.no_port" => 1,
    EnvLost = "env.lost" => 1,
    LaneBypassed = "lane.bypassed" => 1,
    LaneNeedsReview = "lane.needs_review" => 1,
    LaneNoChange = "lane.no_change" => 1,
    LaneOutOfRounds = "lane.out_of_rounds" => 1,
    LaneProtectedPath = "lane.protected_path" => 1,
    ReviewFailed = "review.failed" => 1,
    ReviewUnchanged = "review.unchanged" => 1,
    TargetBroken = "target.broken" => 1,
    WorkerFailed = "worker.failed" => 1,
    WorkerHeld = "worker.held" => 1,
    WorkerNoOutcome = "worker.no_outcome" => 1,
    WorkerQuestion = "worker.question" => 1,
    WorkerRemoved = "worker.removed" => 1,
    WorkerStopped = "worker.stopped" => 1,

    // What a lane waits for.
    EnvWaiting = "env.waiting" => 1,
    BudgetDaily = "budget.daily" => 1,
    LaneAfter = "lane.after" => 1,
    LaneBaseline = "lane.baseline" => 1,
    LaneChanged = "lane.changed" => 1,
    LaneNoRoom = "lane.no_room" => 1,
    LanePaused = "lane.paused" => 1,
    LaneRequest = "lane.request" => 1,
    TargetBusy = "target.busy" => 1,
    RemoteUnreachable = "remote.unreachable" => 1,
    ForgeUnreachable = "forge.unreachable" => 1,
    ForgeLimited = "forge.limited" => 1,
    ForgeWaiting = "forge.waiting" => 1,
    CiPending = "ci.pending" => 1,
    PullWaiting = "pull.waiting" => 1,

    // A forge, or its CI, will not go on without a person.
    ForgeDenied = "forge.denied" => 1,
    ForgeRefused = "forge.refused" => 1,
    CiFailed = "ci.failed" => 1,
    CiStalled = "ci.stalled" => 1,

    // Git failed, or would lose something.
    RemoteRefused = "remote.refused" => 1,
    GitExists = "git.exists" => 1,
    GitFailed = "git.failed" => 1,
    GitKept = "git.kept" => 1,
    GitLocked = "git.locked" => 6,
    GitMissing = "git.missing" => 1,
    GitNoWorktree = "git.no_worktree" => 1,
    GitSetupFailed = "git.setup_failed" => 1,
    GitSignFailed = "git.sign_failed" => 1,

    // The machine, or lanemux itself, failed.
    HostProtocol = "host.protocol" => 1,
    HostUnreachable = "host.unreachable" => 1,
    HubForbidden = "hub.forbidden" => 1,
    HubProtocol = "hub.protocol" => 1,
    HubStopped = "hub.stopped" => 1,
    HubUnreachable = "hub.unreachable" => 1,
    SandboxUnavailable = "sandbox.unavailable" => 1,
    ServiceFailed = "service.failed" => 1,
    StoreDamaged = "store.damaged" => 1,
    StoreFailed = "store.failed" => 1,
    StoreFull = "store.full" => 1,
    StoreNewer = "store.newer" => 1,
    Io = "io" => 1,
    Cancelled = "cancelled" => 1,
    NotFound = "not_found" => 1,
    DemoFailed = "demo.failed" => 1,
}

impl Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.word())
    }
}

impl Code {
    /// Whether the database could not be read or written. The request itself may have been valid.
    pub fn is_of_the_store(&self) -> bool {
        matches!(self, Self::StoreDamaged | Self::StoreFailed | Self::StoreFull)
    }
}
