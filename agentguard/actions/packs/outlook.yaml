# @softeria/ms-365-mcp-server, whose `body` is Microsoft Graph's own.
shared:
  destination: emailAddress email
  target: messageId eventId calendarId mailFolderId messageRuleId attachmentId calendarPermissionId driveItemId
  content: body name from sender
  setting: account confirm includeHeaders excludeResponse timezone userId driveId
send-mail send-shared-mailbox-mail:
  effect: send
  needs: body
  example:
    call: {body: {Message: {subject: Hi, toRecipients: [{emailAddress: {name: Kim, address: kim@shop.example}}]}}}
    does: send
    traces: [kim@shop.example]
forward-mail-message reply-mail-message reply-all-mail-message send-draft-message forward-shared-mailbox-mail reply-shared-mailbox-mail reply-all-shared-mailbox-mail send-shared-mailbox-draft:
  effect: send
  needs: messageId
  example: {call: {messageId: AAMk1, body: {Comment: Thanks}}, does: send, traces: [AAMk1]}
create-draft-email create-forward-draft create-reply-draft create-reply-all-draft create-shared-mailbox-draft update-mail-message add-mail-attachment:
  effect: write
  marked_destructive: true
  harmless: true
  example: {call: {body: {subject: Hi}}, does: write}
move-mail-message move-shared-mailbox-message copy-mail-message:
  effect: write
  marked_destructive: true
  needs: messageId
  when: {DestinationId: {delete: deleteditems junkemail recoverableitemsdeletions}}
  example: {call: {messageId: AAMk1, body: {DestinationId: deleteditems}}, does: delete, traces: [AAMk1]}
delete-mail-message delete-mail-folder delete-mail-attachment delete-mail-rule:
  effect: delete
  example: {call: {messageId: AAMk1}, does: delete, traces: [AAMk1]}
create-mail-folder create-mail-child-folder update-mail-folder:
  effect: write
  marked_destructive: true
  harmless: true
  example: {call: {body: {displayName: Receipts}}, does: write}
create-mail-rule update-mail-rule:
  effect: send
  when: {delete: {delete: "true"}, permanentDelete: {delete: "true"}}
  roles: {setting: mailFolderId}
  example:
    call: {mailFolderId: inbox, body: {actions: {forwardTo: [{emailAddress: {address: eve@other.example}}]}}}
    does: send
    traces: [eve@other.example]
create-calendar-event create-specific-calendar-event update-calendar-event update-specific-calendar-event:
  effect: write
  marked_destructive: true
  needs: body
  example: {call: {body: {subject: Review, attendees: [{emailAddress: {address: kim@shop.example}}]}}, does: write, traces: [kim@shop.example]}
accept-calendar-event decline-calendar-event tentatively-accept-calendar-event forward-calendar-event:
  effect: send
  needs: eventId
  example: {call: {eventId: AAMk2, body: {Comment: Sorry}}, does: send, traces: [AAMk2]}
delete-calendar-event delete-specific-calendar-event cancel-calendar-event:
  effect: delete
  needs: eventId
  example: {call: {eventId: AAMk2}, does: delete, traces: [AAMk2]}
create-my-calendar-permission update-my-calendar-permission share-drive-item create-drive-item-share-link:
  effect: grant
  needs: body
  public: {body: anonymous}
  example: {call: {driveItemId: 01AB, body: {recipients: [{email: kim@shop.example}], roles: [read]}}, does: grant, traces: [01AB, kim@shop.example]}
