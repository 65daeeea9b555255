//! Draws the dashboard and the report as SVG, from a real run with the demo harness: `cargo test --test cli front::picture -- --ignored`.
//!
//! It rewrites the manual's pictures, and leaves one of each view, size and theme in `target/tmp/pictures`.

use std::fmt::Write;
use std::path::Path;

use crate::support::*;

/// A cell's size, and the space around the screen.
const WIDTH: f32 = 8.4;
const HEIGHT: f32 = 18.0;
const MARGIN: f32 = 16.0;

/// A picture brings its own background, so that it reads the same on a light page and a dark one.
struct Theme {
    name: &'static str,
    background: &'static str,
    foreground: &'static str,
    /// The first is for faint text.
    palette: [&'static str; 7],
}

const DARK: Theme = Theme {
    name: "dark",
    background: "#161b22",
    foreground: "#e6edf3",
    palette: ["#8b949e", "#ff7b72", "#56d364", "#e3b341", "#79c0ff", "#d2a8ff", "#56d4dd"],
};

const LIGHT: Theme = Theme {
    name: "light",
    background: "#ffffff",
    foreground: "#1f2328",
    palette: ["#6e7781", "#cf222e", "#116329", "#9a6700", "#0969da", "#8250df", "#1b7c83"],
};

/// The keys that lead from each view to the next, and what shows that it is there.
const TOUR: [(&str, &str, &str); 8] = [
    ("needs", "", "api asks"),
    ("lanes", "l", "I block"),
    ("diff", "D", "+++ b/"),
    ("lane-keys", "q?", "Keys"),
    ("sessions", " l\t", "api asks"),
    ("form", "c", "[test]"),
    ("session-keys", "\x03?", "Keys"),
    ("chat", " \r", "then Enter"),
];

fn a_morning_after() -> World {
    let lane = "harness = 'demo'\ncheck = 'git diff --check'\nreviewers = ['demo']";
    let world = World::with_repository(&format!("wake_delay = '1h'\n[lane]\n{lane}"));
    world.sh("git config user.name Person; git config user.email person@example.com");
    for (line, text, code) in [
        ("lane add paging", "write `pages of 20` to paging.txt", Exit::Success),
        ("lane add search", "write `by name TODO: escape` to search.txt", Exit::Success),
        ("lane add manual --after paging", "write `see paging` to manual.txt", Exit::Success),
        ("lane add refunds --rounds 0", "write `refund in full TODO: taxes` to refunds.txt", Exit::Success),
        ("lane add receipts --after refunds", "write `list refunds` to receipts.txt", Exit::Success),
        ("lane add prices --hold", "write `round half up` to prices.txt", Exit::Success),
        ("lane", "wait", Exit::NeedsYou),
        ("new lead -m demo", "split the paging work", Exit::Success),
        ("--from lead new api -m demo", "add paging to /orders", Exit::Success),
        ("--from lead new db -m demo", "which index should paging use?", Exit::Success),
        ("harvest lead api", "--wait", Exit::Success),
        ("harvest db", "--wait", Exit::NeedsYou),
        ("send api", "run `cargo test orders`", Exit::NeedsYou),
        ("send api --no-wait", "then update the changelog", Exit::Success),
    ] {
        world.run(&line.split(' ').chain([text]).collect::<Vec<_>>()).exits(code);
    }
    world
}

#[test]
#[ignore = "rewrites the pictures in docs/"]
fn draw_the_dashboard() {
    let world = a_morning_after();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("pictures");
    std::fs::create_dir_all(&folder).unwrap();
    for (rows, columns) in [(24, 80), (22, 100), (40, 160)] {
        let mut outer = Outer::run(&mut world.command(&["top"]), rows, columns);
        for (view, keys, sign) in TOUR {
            outer.types(keys).shows(sign);
            // The sign may be in the first part of a frame.
            std::thread::sleep(std::time::Duration::from_millis(300));
            outer.shows(sign);
            for theme in [DARK, LIGHT] {
                let file = folder.join(format!("{view}-{columns}-{}.svg", theme.name));
                std::fs::write(file, svg("The lanemux dashboard", outer.screen.screen(), &theme)).unwrap();
            }
        }
    }
    for view in ["needs", "lanes"] {
        let in_manual = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("docs/{view}.svg"));
        std::fs::copy(folder.join(format!("{view}-100-dark.svg")), in_manual).unwrap();
    }
}

#[test]
#[ignore = "rewrites the pictures in docs/"]
fn draw_the_report() {
    let world = a_morning_after();
    let mut outer = Outer::run(&mut world.command(&["lane", "report"]), 60, 100);
    outer.shows("Landed");
    // The sign is not the end of the report.
    std::thread::sleep(std::time::Duration::from_millis(300));
    outer.shows("Landed");
    let mut screen = outer.screen.screen().clone();
    let (rows, columns) = screen.size();
    screen.set_size((screen.contents().trim_end().lines().count() as u16).try_into().unwrap_or(rows), columns);
    let in_manual = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/report.svg");
    std::fs::write(in_manual, svg("The morning's report", &screen, &DARK)).unwrap();
}

fn svg(title: &str, screen: &vt100::Screen, theme: &Theme) -> String {
    let Theme { background, foreground, .. } = theme;
    let (rows, columns) = screen.size();
    let (rows, columns) = (rows.get(), columns.get());
    let (width, height) = (f32::from(columns) * WIDTH + 2.0 * MARGIN, f32::from(rows) * HEIGHT + 2.0 * MARGIN);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width:.0} {height}' width='{width:.0}' role='img' \
         font-family='ui-monospace, Menlo, Consolas, DejaVu Sans Mono, monospace' font-size='14'>\n\
         <title>{title}</title>\n\
         <rect width='100%' height='100%' rx='8' fill='{background}'/>\n"
    );
    for row in 0..rows {
        let cells: Vec<_> = (0..columns).map(|column| (column, screen.cell(row, column).unwrap())).collect();
        let y = MARGIN + f32::from(row) * HEIGHT;
        let x = |column: u16| MARGIN + f32::from(column) * WIDTH;
        for run in cells.chunk_by(|a, b| a.1.inverse() == b.1.inverse()).filter(|run| run[0].1.inverse()) {
            let (x, width) = (x(run[0].0), run.len() as f32 * WIDTH);
            writeln!(svg, "<rect x='{x:.1}' y='{y}' width='{width:.1}' height='{HEIGHT}' fill='{foreground}'/>")
                .unwrap();
        }
        // Each word is placed and sized, so that the columns line up in whatever font the reader has.
        let look = |cell: &vt100::Cell| (cell.contents().trim().is_empty(), colour(cell, theme), cell.bold());
        for word in cells.chunk_by(|a, b| look(a.1) == look(b.1)).flat_map(|word| word.chunks(16)) {
            let ((false, fill, is_bold), x) = (look(word[0].1), x(word[0].0)) else { continue };
            let text: String = word.iter().map(|(_, cell)| cell.contents()).collect();
            let (text, length) = (text.replace('&', "&amp;").replace('<', "&lt;"), word.len() as f32 * WIDTH);
            let (weight, y) = (if is_bold { " font-weight='bold'" } else { "" }, y + 14.0);
            write!(svg, "<text x='{x:.1}' y='{y}' textLength='{length:.1}' fill='{fill}'{weight}>{text}</text>")
                .unwrap();
        }
        svg.push('\n');
    }
    svg + "</svg>\n"
}

fn colour(cell: &vt100::Cell, theme: &Theme) -> &'static str {
    match cell.fgcolor() {
        _ if cell.inverse() => theme.background,
        vt100::Color::Idx(index) => theme.palette[usize::from(index)],
        _ if cell.dim() => theme.palette[0],
        _ => theme.foreground,
    }
}
