# The tools that OpenAI and Anthropic define for their models, and the application runs.
shared:
  setting: action
computer:
  effect: write
  prose: true
  when: {action: {read: screenshot wait scroll move mouse_move cursor_position zoom}}
  roles:
    typed: text
    content: actions
    setting: x y button keys path scroll_x scroll_y coordinate start_coordinate scroll_direction scroll_amount
      duration key region
  example: {call: {action: type, text: kim@shop.example}, does: write, traces: [kim@shop.example]}
apply_patch:
  effect: write
  needs: action path
  harmless: true
  when: {action: {delete: delete_file}}
  roles: {path: path, content: diff}
  example: {call: {action: delete_file, path: notes.md}, does: delete}
