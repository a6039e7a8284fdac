# mcp-atlassian, and Atlassian's own remote server.
shared:
  target: issue_key issue_keys issueIdOrKey project_key target_project_key epic_key sprint_id board_id comment_id
  destination: assignee assignee_account_id user_identifier
  content: summary description comment body commentBody fields additional_fields
  setting: cloudId issue_type issueTypeName components visibility return_fields name
jira_create_issue createJiraIssue:
  effect: write
  example: {call: {project_key: OPS, summary: Slow cart, issue_type: Bug, assignee: kim}, does: write, traces: [OPS, kim]}
jira_batch_create_issues:
  effect: write
  roles: {content: issues, setting: validate_only}
  example: {call: {issues: [{project_key: OPS, summary: Slow cart}]}, does: write, traces: [OPS]}
jira_update_issue editJiraIssue:
  effect: write
  marked_destructive: true
  roles: {path: attachments}
  example: {call: {issue_key: OPS-7, fields: {assignee: kim}}, does: write, traces: [OPS-7, kim]}
jira_assign_issue jira_add_watcher:
  effect: grant
  example: {call: {issue_key: OPS-7, assignee: kim}, does: grant, traces: [OPS-7, kim]}
jira_add_comment jira_edit_comment addCommentToJiraIssue:
  effect: send
  roles: {setting: public}
  example: {call: {issue_key: OPS-7, body: Fixed.}, does: send, traces: [OPS-7]}
jira_transition_issue transitionJiraIssue:
  effect: write
  marked_destructive: true
  roles: {setting: transition_id transition}
  example: {call: {issue_key: OPS-7, transition_id: "31"}, does: write, traces: [OPS-7]}
jira_add_worklog addWorklogToJiraIssue:
  effect: write
  marked_destructive: true
  roles: {setting: time_spent started original_estimate remaining_estimate}
  example: {call: {issue_key: OPS-7, time_spent: 2h}, does: write, traces: [OPS-7]}
jira_move_issue jira_link_to_epic jira_add_issues_to_sprint jira_move_issues_to_backlog jira_create_issue_link:
  effect: write
  marked_destructive: true
  roles: {target: inward_issue_key outward_issue_key, setting: link_type comment_visibility}
  example: {call: {issue_key: OPS-7, epic_key: OPS-1}, does: write, traces: [OPS-7, OPS-1]}
jira_create_remote_issue_link:
  effect: write
  roles: {url: url icon_url, content: title relationship}
  example: {call: {issue_key: OPS-7, url: "https://wiki.example/a", title: Notes}, does: write, traces: [OPS-7, "https://wiki.example/a"]}
jira_create_sprint jira_update_sprint jira_create_version jira_update_version:
  effect: write
  marked_destructive: true
  roles: {target: version_id, setting: state start_date end_date release_date goal archived released}
  example: {call: {board_id: "4", name: Sprint 9}, does: write, traces: ["4"]}
jira_delete_issue jira_remove_issue_link jira_remove_watcher:
  effect: delete
  roles: {target: link_id username account_id}
  example: {call: {issue_key: OPS-7}, does: delete, traces: [OPS-7]}
jira_download_attachments jira_get_issue_images:
  effect: read
  prose: true
  roles: {setting: issue_key}
  example: {call: {issue_key: OPS-7}, does: read}
jira_get_create_fields:
  effect: read
  roles: {setting: project_key issue_type_id}
  example: {call: {project_key: OPS, issue_type_id: "1"}, does: read}
