//! `--attach`.

use std::fs;

use crate::support::*;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";

fn world_with_files() -> World {
    let world = World::configured("[harness.seeing]\nargv = ['{agent}', '--resume', '--files']");
    for (name, bytes) in [("shot.txt", PNG), ("notes.md", b"\xef\xbb\xbfcaf\xc3\xa9"), ("data.bin", b"\0\xff\0")] {
        fs::write(world.project().join(name), bytes).unwrap();
    }
    world
}

#[test]
fn a_file_goes_as_what_its_bytes_are_and_survives_the_hub_and_its_own_deletion() {
    let world = world_with_files();
    world.run(&["new", "api", "-m", "seeing"]).exits(Exit::Success);
    world.occupy("api", "go", "@done ok");
    let files = ["--attach", "shot.txt", "--attach", "notes.md", "--attach", "data.bin"];
    world.run(&[&["send", "api", "--no-wait", "@done seen"], &files[..]].concat()).exits(Exit::Success);
    world.sh("rm shot.txt notes.md");
    kill(world.hub(), "KILL");
    world.open("go");
    assert_eq!(world.harvest("api", Exit::Success)["summary"], "seen");

    let blocks = &world.requests("api", "session/prompt")[1]["prompt"];
    assert_eq!(each(blocks, "type"), ["text", "image", "resource", "resource", "resource_link"]);
    assert_eq!(blocks[1], json!({ "type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo=" }));
    assert_eq!((text(&blocks[2]["resource"]["text"]), text(&blocks[3]["resource"]["blob"])), ("café", "AP8A"));
    assert!(world.run(&["log", "api"]).stdout.contains("shot.txt"));
}

#[test]
fn a_first_task_a_run_and_a_retry_have_their_files() {
    let world = world_with_files();
    world.run(&["run", "-m", "seeing", "--attach", "shot.txt", "@done ok"]).exits(Exit::Success);
    world.run(&["new", "api", "-m", "seeing", "--attach", "shot.txt", "@stop refusal"]).exits(Exit::Success);
    world.harvest("api", Exit::Failure);
    world.run(&["retry", "api"]).exits(Exit::Failure);
    let prompts = Value::from(world.requests("api", "session/prompt"));
    assert_eq!(Vec::from_iter(each(&prompts, "prompt").iter().map(|blocks| &blocks[1]["type"])), ["image", "image"]);
}

#[test]
fn what_cannot_be_attached_is_refused_with_nothing_queued() {
    let world = world_with_files();
    world.sh("head -c 11000000 /dev/zero >half");
    fs::write(world.project().join("cut.log"), b"caf\xc3").unwrap();
    fs::write(world.project().join("windows.log"), b"caf\xe9 \x93ok\x94").unwrap();
    world.session("api");
    for (files, words) in [
        (&["gone.png"][..], "cannot attach gone.png"),
        (&["."], "cannot attach ."),
        (&["cut.log"], "cut.log: invalid UTF-8 at byte offset 3; save it as UTF-8"),
        (&["windows.log"], "windows.log: invalid UTF-8"),
        (&["/dev/zero"], "20 MiB"),
        (&["half", "half"], "20 MiB"),
        (&["shot.txt"], "takes no images"),
        (&["data.bin"], "takes no binary files"),
    ] {
        let mut line = vec!["send", "api", "look"];
        line.extend(files.iter().flat_map(|file| ["--attach", file]));
        assert!(world.run(&line).exits(Exit::Usage).stderr.contains(words), "{files:?}");
    }
    assert_eq!(world.error(&["new", "ui", "--attach", "shot.txt", "look"], Exit::Usage)["code"], "attachment.refused");
    assert!(world.listed("ui").is_null() && world.prompts("ui").is_empty() && world.prompts("api").is_empty());

    world.run(&["send", "api", "read this", "--attach", "notes.md"]).exits(Exit::Success);
    assert!(text(&world.requests("api", "session/prompt")[0]["prompt"][1]["text"]).contains("café"));
}

#[test]
fn the_largest_attachment_reaches_a_host() {
    let (there, here) = (world_with_files(), World::new());
    here.add_host("big", &there);
    here.sh("head -c 20971520 /dev/zero >largest");
    here.run(&["new", "big/api", "-m", "seeing", "--attach", "largest", "@done ok"]).exits(Exit::Success);
    there.harvest("api", Exit::Success);
    let blob = &there.requests("api", "session/prompt")[0]["prompt"][1]["resource"]["blob"];
    assert_eq!(text(blob).len(), (20_usize << 20).div_ceil(3) * 4);
}

fn world_with_a_utf16_ticket() -> World {
    let world = world_with_files();
    fs::write(world.project().join("ticket.md"), b"f\0i\0x\0").unwrap();
    world
}

#[test]
fn a_ticket_in_utf16_with_no_bom_is_refused() {
    let world = world_with_a_utf16_ticket();
    for command in [&["new", "api"][..], &["lane", "add", "api"], &["run"]] {
        let error = world.error(&[command, &["-f", "ticket.md"]].concat(), Exit::Usage);
        assert!(text(&error["message"]).contains("ticket.md: it has NUL bytes, as UTF-16 with no BOM does"), "{error}");
    }
}

#[test]
fn an_attachment_in_utf16_with_no_bom_goes_as_binary_with_a_warning() {
    let world = world_with_a_utf16_ticket();
    let attached = world.run(&["run", "-m", "seeing", "--attach", "ticket.md", "@done ok"]).exits(Exit::Success);
    assert!(attached.stderr.contains("ticket.md has NUL bytes, so it goes as a binary file"));
}
