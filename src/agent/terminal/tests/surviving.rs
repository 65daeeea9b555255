//! Output on which `vt100` itself panics.

use proptest::prelude::*;

use crate::agent::terminal::paint::Painter;
use crate::agent::terminal::screen::{Mark, Screen, Size};

#[test]
fn overwriting_an_emoji_that_grew_in_the_last_cell_loses_nothing() {
    let mut screen = Screen::new(Size { rows: 3, columns: 8 });
    screen.feed("\x1b[3;8H❤\u{fe0f}\x1b[2;8Hx\x1b[3;8Hxand on".as_bytes(), &mut Vec::new());
    assert_eq!(screen.rows()[2], "and on");
}

#[test]
fn overwriting_a_wide_character_that_a_resize_cut_loses_nothing() {
    let mut screen = Screen::new(Size { rows: 3, columns: 9 });
    screen.feed("1234567界".as_bytes(), &mut Vec::new());
    screen.resize(Size { rows: 3, columns: 8 });
    screen.feed(b"\x1b[1;8Hxand on", &mut Vec::new());
    assert_eq!(screen.rows()[..2], ["1234567x", "and on"]);
}

const AWKWARD: &str = "(a|界|❤\u{fe0f}|\u{fe0f}|\u{301}|👩\u{200d}👧|\u{17d8}|\t|\x08|\r\n|\x1b[78MDE]|\
                       \x1b\\[[0-9]?(;[0-9])?[@A-HJ-MPSTXZbdfrsu]|\x1b\\[\\?(6|7|47|1049)[hl]|\x1b\\[4[hl]){0,40}";

proptest! {
    #[test]
    fn wide_characters_at_the_edges_leave_a_screen_that_works(
        steps in prop::collection::vec((AWKWARD, 2..5u16, 2..7u16), 1..8),
    ) {
        let mut screen = Screen::new(Size { rows: 3, columns: 4 });
        let mut painter = Painter::new(Size { rows: 3, columns: 4 }, true, String::new());
        for (output, rows, columns) in steps {
            screen.feed(output.as_bytes(), &mut Vec::new());
            painter.frame(&screen);
            screen.resize(Size { rows, columns });
            screen.transcript(Mark::default());
            prop_assert_eq!(screen.rows().len(), usize::from(rows));
        }
        screen.feed(b"\x1b[r\x1b[H\x1b[2Jok", &mut Vec::new());
        prop_assert_eq!(&screen.rows()[0], "ok");
    }
}
