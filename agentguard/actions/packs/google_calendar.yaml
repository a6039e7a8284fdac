# workspace-mcp, and @cocal/google-calendar-mcp.
shared:
  target: event_id
  destination: attendees email
  content: summary description location attachments displayName comment responseStatus
  setting: user_google_email account calendar_id action start end start_time end_time timezone colorId reminders
    recurrence transparency visibility send_updates conference_data guests_can_modify guests_can_invite_others
    guests_can_see_other_guests response
manage_event:
  effect: write
  marked_destructive: true
  needs: action
  when: {action: {delete: delete, send: rsvp}}
  public: {visibility: public}
  roles:
    url: conference_uri
    content: rsvp_comment
    setting: add_google_meet conference_provider conference_passcode conference_id use_default_reminders
  example: {call: {action: delete, event_id: ev1, calendar_id: primary}, does: delete, traces: [ev1]}
manage_out_of_office manage_focus_time:
  effect: write
  marked_destructive: true
  when: {action: {read: list, delete: delete}}
  roles: {content: decline_message, setting: auto_decline_mode chat_status time_min time_max max_results page_token}
  example: {call: {action: list}, does: read}
query_freebusy get-freebusy:
  effect: read
  roles: {setting: time_min time_max calendars calendar_ids group_expansion_max calendar_expansion_max}
  example: {call: {calendar_ids: [kim@shop.example]}, does: read}
create-event update-event:
  effect: write
  needs: calendarId
  public: {visibility: public}
  roles:
    setting: anyoneCanAddSelf extendedProperties source calendarsToCheck duplicateSimilarityThreshold
      allowDuplicates eventType focusTimeProperties outOfOfficeProperties
  example:
    call: {calendarId: primary, summary: Review, attendees: [{email: kim@shop.example, displayName: Kim}]}
    does: write
    traces: [kim@shop.example]
delete-event:
  effect: delete
  needs: calendarId eventId
  example: {call: {calendarId: primary, eventId: ev1, sendUpdates: all}, does: delete, traces: [ev1]}
respond-to-event:
  effect: send
  needs: eventId response
  example: {call: {calendarId: primary, eventId: ev1, response: accepted}, does: send, traces: [ev1]}
