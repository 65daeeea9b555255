//! What a backlog, a pause and the morning's report cost.

use std::fs;
use std::time::Duration;

use crate::footprint::{SETTLE, count_wake_ups};
use crate::lab::Target::AtMost;
use crate::lab::{Lab, compare, medians, time};
use crate::lanes::{lab_with_lanes, land};

const LANES: usize = 1000;

/// Its hub runs, and no lane starts, so that no work competes with the command that is timed.
fn paused_lab() -> Lab {
    let lab = lab_with_lanes(4, Duration::ZERO, "true");
    time(&mut lab.lanemux(&["lane", "pause"]));
    lab
}

/// Every other ticket is after the one before it.
fn with_tickets(lab: Lab) -> Lab {
    fs::create_dir(lab.path("tickets")).unwrap();
    for number in 0..LANES {
        let after = if number % 2 == 1 { format!("after: t{}\n", number - 1) } else { String::new() };
        let body = "The list has to come in pages of twenty.\n".repeat(25);
        let ticket = format!("---\ntitle: Ticket {number}\npriority: {}\n{after}---\n{body}", number % 3);
        fs::write(lab.path(&format!("tickets/t{number}.md")), ticket).unwrap();
    }
    lab
}

fn import(lab: &Lab) -> Duration {
    time(&mut lab.lanemux(&["lane", "import", "tickets", "--cwd", "shop"]))
}

pub fn run() {
    let add = || time(&mut paused_lab().lanemux(&["lane", "add", "one", "A ticket", "--cwd", "shop"]));
    let times = medians(15, || import(&with_tickets(paused_lab())), add);
    compare("`lane import` of 1,000 tickets", "one `lane add`", times, AtMost(20.0));

    let paused = with_tickets(paused_lab());
    import(&paused);
    std::thread::sleep(SETTLE);
    count_wake_ups("a hub with 1,000 paused lanes", &[paused.hub()]);

    let landed = lab_with_lanes(4, Duration::ZERO, "true");
    land(&landed, LANES);
    let list = || time(&mut landed.lanemux(&["lane", "ls"]));
    for (work, flags) in [("`lane report`", &[][..]), ("`lane report --html`", &["--html", "night.html"])] {
        let times = medians(20, || time(landed.lanemux(&["lane", "report"]).args(flags)), list);
        compare(&format!("{work} over 1,000 landed lanes"), "`lane ls`", times, AtMost(20.0));
    }
}
