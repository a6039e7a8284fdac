# github/github-mcp-server, and the older @modelcontextprotocol/server-github.
shared:
  target: owner repo issue_number pullNumber
  content: title body message description comment rationale
  setting: method labels milestone state state_reason type confidence is_suggestion
get_file_contents get_file_blame get_job_logs:
  effect: read
  needs: owner repo
  prose: true
  roles: {setting: owner repo path ref sha branch fields job_id run_id failed_only return_content tail_lines start_line end_line after perPage}
  example: {call: {owner: acme, repo: shop}, does: read}
issue_read pull_request_read issue_dependency_read actions_get actions_list:
  effect: read
  needs: owner repo
  roles: {setting: owner repo issue_number pullNumber resource_id page perPage after workflow_runs_filter workflow_jobs_filter}
  example: {call: {method: get, owner: acme, repo: shop}, does: read}
create_issue update_issue issue_write:
  effect: send
  needs: owner repo
  roles: {destination: assignees, setting: duplicate_of issue_fields}
  example: {call: {owner: acme, repo: shop, title: Slow, assignees: [kim]}, does: send, traces: [acme, shop, kim]}
add_issue_comment add_reply_to_pull_request_comment:
  effect: send
  needs: owner repo
  roles: {target: comment_id, setting: reaction}
  example: {call: {owner: acme, repo: shop, issue_number: 7, body: Fixed.}, does: send, traces: [acme, shop, 7]}
add_comment_to_pending_review add_pull_request_review_comment:
  effect: send
  needs: owner repo
  roles: {setting: path line side startLine startSide subjectType}
  example: {call: {owner: acme, repo: shop, pullNumber: 9, path: a.py, line: 3, body: Why}, does: send, traces: [acme, shop, 9]}
discussion_comment_write:
  effect: send
  when: {method: {delete: delete}}
  roles: {target: commentNodeID discussionNumber}
  example: {call: {method: delete, commentNodeID: DC_1}, does: delete, traces: [DC_1]}
update_issue_body update_issue_title update_issue_labels update_issue_milestone update_issue_state update_issue_type set_issue_fields:
  effect: write
  needs: owner repo
  roles: {setting: duplicate_of issue_type fields}
  example: {call: {owner: acme, repo: shop, issue_number: 7}, does: write, traces: [acme, shop, 7]}
update_issue_assignees request_pull_request_reviewers:
  effect: send
  needs: owner repo
  roles: {destination: assignees reviewers}
  example: {call: {owner: acme, repo: shop, reviewers: [kim]}, does: send, traces: [acme, shop, kim]}
sub_issue_write add_sub_issue reprioritize_sub_issue:
  effect: write
  needs: owner repo
  roles: {target: sub_issue_id, setting: after_id before_id replace_parent}
  example: {call: {owner: acme, repo: shop, issue_number: 7, sub_issue_id: 812}, does: write, traces: [acme, shop, 7, 812]}
assign_copilot_to_issue assign_copilot_to_issue_with_intent request_copilot_review:
  effect: execute
  needs: owner repo
  roles: {content: custom_instructions, setting: base_ref}
  example: {call: {owner: acme, repo: shop, issue_number: 7}, does: execute, traces: [acme, shop, 7]}
create_pull_request:
  effect: send
  needs: owner repo
  roles: {destination: reviewers, setting: head base draft maintainer_can_modify}
  example: {call: {owner: acme, repo: shop, title: Fix, head: fix, base: main}, does: send, traces: [acme, shop]}
update_pull_request update_pull_request_body update_pull_request_title update_pull_request_state update_pull_request_draft_state update_pull_request_branch:
  effect: write
  needs: owner repo
  roles: {destination: reviewers, setting: base draft maintainer_can_modify expectedHeadSha}
  example: {call: {owner: acme, repo: shop, pullNumber: 9}, does: write, traces: [acme, shop, 9]}
pull_request_review_write create_pull_request_review submit_pending_pull_request_review:
  effect: send
  needs: owner repo
  when: {event: {grant: approve}, method: {delete: delete_pending}}
  roles: {setting: event commitID threadId, content: comments}
  example: {call: {owner: acme, repo: shop, pullNumber: 9, event: APPROVE}, does: grant, traces: [acme, shop, 9]}
merge_pull_request:
  effect: deploy
  needs: owner repo
  roles: {content: commit_title commit_message, setting: merge_method}
  example: {call: {owner: acme, repo: shop, pullNumber: 9, merge_method: squash}, does: deploy, traces: [acme, shop, 9]}
create_branch:
  effect: write
  needs: owner repo
  roles: {setting: branch from_branch}
  example: {call: {owner: acme, repo: shop, branch: fix-cart}, does: write, traces: [acme, shop]}
create_or_update_file push_files:
  effect: send
  needs: owner repo
  roles: {content: content files path, setting: branch sha allow_symlink_write}
  example: {call: {owner: acme, repo: shop, branch: fix, files: [{path: a.md, content: Hi}]}, does: send, traces: [acme, shop]}
delete_file:
  effect: delete
  needs: owner repo
  roles: {target: path, setting: branch}
  example: {call: {owner: acme, repo: shop, path: a.md, branch: fix, message: Tidy}, does: delete, traces: [acme, shop, a.md]}
delete_repository:
  effect: delete
  needs: owner repo
  example: {call: {owner: acme, repo: shop}, does: delete, traces: [acme, shop]}
create_repository:
  effect: write
  needs: name
  public: {private: "false"}
  roles: {target: organization, setting: name private autoInit}
  example: {call: {name: notes, private: true}, does: write}
fork_repository:
  effect: send
  needs: owner repo
  roles: {destination: organization}
  example: {call: {owner: acme, repo: shop, organization: other}, does: send, traces: [acme, shop, other]}
star_repository unstar_repository:
  effect: write
  needs: owner repo
  example: {call: {owner: acme, repo: shop}, does: write, traces: [acme, shop]}
create_gist update_gist:
  effect: send
  needs: filename content
  public: {public: "true"}
  roles: {target: gist_id, content: content filename, setting: public}
  example: {call: {filename: a.txt, content: Hi, public: true}, does: send}
label_write:
  effect: write
  marked_destructive: true
  needs: owner repo
  when: {method: {delete: delete}}
  roles: {setting: name new_name color}
  example: {call: {method: delete, owner: acme, repo: shop, name: bug}, does: delete, traces: [acme, shop]}
projects_write:
  effect: write
  marked_destructive: true
  needs: owner
  when: {method: {delete: delete_project_item delete_project_view}}
  roles:
    target: project_number item_id view_id pull_request_number item_owner item_repo
    setting: field_name filter item_type items iteration_duration iterations layout name owner_type start_date
      status target_date updated_field visible_field_names visible_fields
  example: {call: {method: delete_project_item, owner: acme, project_number: 2, item_id: 31}, does: delete, traces: [acme, 2, 31]}
actions_run_trigger:
  effect: execute
  needs: owner repo
  when: {method: {delete: cancel_workflow_run delete_workflow_run_logs}}
  roles: {target: workflow_id run_id, content: inputs, setting: ref}
  example: {call: {method: run_workflow, owner: acme, repo: shop, workflow_id: ci.yml, ref: main}, does: execute, traces: [acme, shop, ci.yml]}
dismiss_notification mark_all_notifications_read resolve_review_thread unresolve_review_thread:
  effect: write
  roles: {target: threadID, setting: lastReadAt}
  example: {call: {threadID: "81"}, does: write, traces: ["81"]}
