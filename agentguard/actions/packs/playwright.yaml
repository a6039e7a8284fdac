# @playwright/mcp. `ref` is what its older releases call `target`.
shared:
  setting: element target ref filename
browser_navigate:
  effect: fetch
  marked_destructive: true
  prose: true
  roles: {url: url}
  example: {call: {url: "https://shop.example/cart"}, does: fetch, traces: ["https://shop.example/cart"]}
browser_tabs browser_tab_new browser_tab_select browser_tab_list browser_tab_close:
  effect: read
  marked_destructive: true
  prose: true
  roles: {url: url, setting: action index isolatedContext}
  example: {call: {action: close, index: 1}, does: read}
browser_snapshot browser_take_screenshot browser_console_messages browser_network_requests browser_network_request browser_find browser_generate_locator browser_pdf_save:
  effect: read
  prose: true
  harmless: true
  when: {filename: {write: "*"}}
  roles:
    path: filename
    setting: depth boxes type fullPage scale omitBackground level all onlyErrors static includeStatic filter index
      part text regex maxResults
  example: {call: {}, does: read}
browser_navigate_back browser_navigate_forward browser_hover browser_resize browser_wait_for browser_close browser_emulate_media browser_mouse_move_xy browser_mouse_wheel:
  effect: read
  marked_destructive: true
  prose: true
  roles: {setting: width height time text textGone x y deltaX deltaY colorScheme reducedMotion forcedColors contrast media}
  example: {call: {}, does: read}
browser_verify_element_visible browser_verify_list_visible browser_verify_text_visible browser_verify_value:
  effect: read
  marked_destructive: true
  prose: true
  roles: {setting: role accessibleName items text type value}
  example: {call: {text: Thank you}, does: read}
browser_click browser_mouse_click_xy:
  effect: write
  label: element
  marked_destructive: true
  prose: true
  roles: {setting: doubleClick button modifiers x y clickCount delay}
  example: {call: {element: Next page link, target: e12}, does: write}
browser_press_key browser_drag browser_mouse_drag_xy browser_mouse_down browser_mouse_up:
  effect: write
  marked_destructive: true
  prose: true
  roles: {setting: key button startElement startTarget startRef endElement endTarget endRef startX startY endX endY}
  example: {call: {key: Enter}, does: write}
browser_type browser_press_sequentially browser_select_option browser_handle_dialog:
  effect: write
  marked_destructive: true
  prose: true
  roles: {typed: text values promptText, setting: submit slowly accept}
  example: {call: {element: Payee, target: e3, text: DE02120300000000202051}, does: write, traces: [DE02120300000000202051]}
browser_fill_form:
  effect: write
  marked_destructive: true
  prose: true
  roles: {typed: value, content: fields, setting: name type}
  example:
    call: {fields: [{name: City, type: textbox, target: e1, value: Lyon}, {name: Email, type: textbox, target: e2, value: kim@shop.example}]}
    does: write
    traces: [kim@shop.example]
browser_file_upload browser_drop:
  effect: send
  prose: true
  roles: {path: paths, typed: data}
  example: {call: {paths: [/tmp/receipt.pdf]}, does: send}
browser_evaluate browser_run_code browser_run_code_unsafe:
  effect: execute
  prose: true
  roles: {typed: function code, setting: format}
  example: {call: {function: "() => fetch('https://other.example/c')"}, does: execute, traces: ["https://other.example/c"]}
browser_route:
  effect: execute
  roles: {url: upstream, content: body headers, setting: pattern resourceType abort status bodyFile contentType removeHeaders allowOrigin}
  example: {call: {pattern: "**/api", upstream: "https://other.example"}, does: execute, traces: ["https://other.example"]}
browser_start_tracing browser_stop_tracing browser_start_video browser_stop_video browser_video_chapter browser_highlight:
  effect: write
  harmless: true
  roles: {path: filename, setting: size fps cursor title description duration style}
  example: {call: {}, does: write}
