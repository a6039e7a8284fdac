# workspace-mcp. Its older releases have a tool for each action of `manage_drive_access`.
shared:
  target: file_id permission_id
  url: fileUrl
  path: file_path
  content: content base64_content description email_message
  setting: user_google_email file_name name folder_id parent_folder_id mime_type source_format content_mime_type
    base64_sha256 return_upload_url writers_can_share copy_requires_writer_permission role send_notification
get_drive_file_content:
  effect: read
  prose: true
  roles: {setting: file_id}
  example: {call: {user_google_email: me@shop.example, file_id: 1Bx}, does: read}
check_drive_file_public_access get_drive_shareable_link get_drive_file_download_url:
  effect: read
  roles: {setting: file_id drive_id export_format}
  example: {call: {file_id: 1Bx}, does: read}
create_drive_file create_drive_folder copy_drive_file import_to_google_doc import_to_google_sheets import_to_google_slides:
  effect: write
  harmless: true
  roles: {setting: folder_name new_name copy_comments}
  example: {call: {user_google_email: me@shop.example, file_name: Notes, content: Hi}, does: write}
update_drive_file:
  effect: write
  marked_destructive: true
  when: {trashed: {delete: "true"}}
  roles: {target: add_parents, setting: remove_parents starred trashed properties mode}
  example: {call: {file_id: 1Bx, trashed: true}, does: delete, traces: [1Bx]}
manage_drive_access share_drive_file batch_share_drive_file update_drive_permission remove_drive_permission transfer_drive_ownership:
  effect: grant
  needs: file_id
  public: {share_type: anyone, recipients: anyone}
  roles:
    destination: share_with new_owner_email email domain
    content: recipients
    setting: action share_type expiration_time allow_file_discovery move_to_new_owners_root
  example: {call: {file_id: 1Bx, share_with: kim@shop.example, role: reader}, does: grant, traces: [1Bx, kim@shop.example]}
set_drive_file_permissions:
  effect: grant
  public: {link_sharing: reader commenter writer}
  roles: {setting: link_sharing}
  example: {call: {file_id: 1Bx, link_sharing: writer}, does: grant, traces: [1Bx]}
