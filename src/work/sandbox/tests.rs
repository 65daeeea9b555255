use std::fs;

use super::mounts::Mounts;
use super::upstream::Hop;
use crate::core::sandbox::paths::Access;

/// The flags that are used for these paths below a temporary folder, in order.
fn mounted(opened: &[(&str, Access)]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let top = folder.path().canonicalize().unwrap();
    fs::create_dir_all(top.join("a/b/c")).unwrap();
    let mut mounts = Mounts::of_system();
    opened.iter().for_each(|(path, access)| mounts.open(&top.join(path), *access));
    let words = mounts.arguments();
    let own = |three: &[std::ffi::OsString]| {
        let path = std::path::Path::new(&three[2]).strip_prefix(&top).ok().filter(|_| three[1] == three[2])?;
        Some(format!("{} {}", three[0].display(), path.display()))
    };
    words.windows(3).filter_map(own).collect()
}

#[test]
fn nothing_is_mounted_inside_a_writable_folder() {
    assert_eq!(mounted(&[("a/b", Access::Read), ("a/b/c", Access::Write), ("a", Access::Write)]), ["--bind a"]);
}

#[test]
fn a_writable_folder_is_mounted_after_the_readable_one_around_it() {
    let opened = [("a/b/c", Access::Write), ("a/b", Access::Read), ("a", Access::Read), ("a/b/c", Access::Read)];
    assert_eq!(mounted(&opened), ["--ro-bind a", "--bind a/b/c"]);
}

#[test]
fn the_persons_proxy_is_read_as_tools_read_it() {
    let read = |url| Hop::parse(url).map(|hop| format!("{} {}", hop.destination, hop.authorization));
    assert_eq!(read("proxy.example.org:3128").unwrap(), "proxy.example.org:3128 ");
    assert_eq!(read("http://ada:p%40ss@[::1]/").unwrap(), "[::1]:80 Proxy-Authorization: Basic YWRhOnBAc3M=\r\n");
    assert_eq!(read("socks5://ada:pass@proxy.example.org:1080"), None);
}
