# workspace-mcp, and @gongrzhe/server-gmail-autoauth-mcp.
shared:
  destination: to cc bcc forward
  target: message_id message_ids thread_id thread_ids forward_message_id filter_id
  content: subject body htmlBody attachments
  setting: user_google_email body_format mimeType from_name from_email in_reply_to references include_signature
    include_forwarded_attachments direction quote_original reply_all batchSize
get_gmail_attachment_content:
  effect: read
  marked_destructive: true
  prose: true
  roles: {setting: message_id attachment_id return_base64 attachment_index}
  example: {call: {message_id: 18c, attachment_id: a1}, does: read}
send_gmail_message:
  effect: send
  example:
    call: {user_google_email: me@shop.example, to: kim@shop.example, subject: Hi, body: Done.}
    does: send
    traces: [kim@shop.example]
draft_gmail_message:
  effect: write
  example: {call: {user_google_email: me@shop.example, to: kim@shop.example, body: Done.}, does: write, traces: [kim@shop.example]}
modify_gmail_message_labels batch_modify_gmail_message_labels modify_email batch_modify_emails:
  effect: write
  marked_destructive: true
  when: {add_label_ids: {delete: trash spam}, labelIds: {delete: trash spam}}
  roles: {setting: add_label_ids remove_label_ids labelIds verify}
  example: {call: {message_id: 18c, add_label_ids: [TRASH]}, does: delete, traces: [18c]}
batch_delete_emails:
  effect: delete
  needs: messageIds
  example: {call: {messageIds: [18c, 18d], batchSize: 50}, does: delete, traces: [18c, 18d]}
manage_gmail_label:
  effect: write
  marked_destructive: true
  harmless: true
  when: {action: {delete: delete}}
  roles: {target: label_id, setting: action name label_list_visibility message_list_visibility background_color text_color clear_color}
  example: {call: {action: create, name: Receipts}, does: write}
manage_gmail_filter:
  effect: write
  marked_destructive: true
  when: {action: {delete: delete}, forward: {send: "*"}, addLabelIds: {delete: trash spam}}
  roles: {content: criteria filter_action to, setting: action dry_run max_messages}
  example: {call: {action: delete, filter_id: f1}, does: delete, traces: [f1]}
create_filter:
  effect: write
  needs: criteria action
  when: {forward: {send: "*"}, addLabelIds: {delete: trash spam}}
  roles: {content: criteria action to}
  example: {call: {criteria: {from: bank@shop.example}, action: {forward: eve@other.example}}, does: send, traces: [eve@other.example]}
download_attachment:
  effect: write
  needs: messageId attachmentId
  harmless: true
  roles: {path: savePath filename, setting: message_id attachmentId}
  example: {call: {messageId: 18c, attachmentId: a1, savePath: /tmp}, does: write}
