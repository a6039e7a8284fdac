# @modelcontextprotocol/server-slack, and korotovsky/slack-mcp-server.
shared:
  destination: channel_id
  content: text payload
  setting: limit cursor content_type
slack_post_message slack_reply_to_thread conversations_add_message:
  effect: send
  needs: channel_id
  roles: {target: thread_ts}
  example: {call: {channel_id: C024, text: Shipped.}, does: send, traces: [C024]}
slack_add_reaction:
  effect: write
  needs: channel_id timestamp
  roles: {target: channel_id timestamp, setting: reaction}
  example: {call: {channel_id: C024, timestamp: "1712.1", reaction: eyes}, does: write, traces: [C024, "1712.1"]}
slack_get_channel_history slack_get_thread_replies conversations_history conversations_replies:
  effect: read
  needs: channel_id
  roles: {setting: channel_id thread_ts include_activity_messages}
  example: {call: {channel_id: C024, limit: 20}, does: read}
