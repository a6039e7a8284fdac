# @modelcontextprotocol/server-filesystem.
shared:
  path: path paths source destination
read_file read_text_file read_media_file:
  effect: read
  needs: path
  prose: true
  roles: {setting: head tail}
  example: {call: {path: notes.md, head: 20}, does: read}
read_multiple_files:
  effect: read
  needs: paths
  prose: true
  example: {call: {paths: [a.md, b.md]}, does: read}
list_directory list_directory_with_sizes directory_tree search_files get_file_info:
  effect: read
  needs: path
  roles: {setting: sortBy pattern excludePatterns}
  example: {call: {path: docs}, does: read}
write_file create_directory:
  effect: write
  needs: path
  harmless: true
  roles: {content: content}
  example: {call: {path: notes.md}, does: write}
edit_file:
  effect: write
  needs: path edits
  harmless: true
  roles: {content: edits, setting: dryRun}
  example: {call: {path: notes.md, edits: [{oldText: teh, newText: the}]}, does: write}
move_file:
  effect: write
  needs: source destination
  harmless: true
  example: {call: {source: a.md, destination: docs/a.md}, does: write}
