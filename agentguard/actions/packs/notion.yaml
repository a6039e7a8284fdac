# @notionhq/notion-mcp-server, and Notion's own remote server.
shared:
  target: page_id block_id database_id data_source_id
  content: parent properties children icon cover rich_text title description
  setting: Notion-Version type archived in_trash start_cursor page_size filter_properties
API-post-search API-query-data-source API-post-database-query:
  effect: read
  marked_destructive: true
  roles: {setting: query sort sorts filter database_id data_source_id}
  example: {call: {query: roadmap}, does: read}
API-retrieve-page-markdown notion-fetch:
  effect: read
  prose: true
  roles: {setting: id page_id include_transcript}
  example: {call: {page_id: 1a2b}, does: read}
API-post-page API-create-a-data-source notion-create-pages:
  effect: write
  marked_destructive: true
  roles: {content: pages, setting: creation_mode}
  example: {call: {parent: {page_id: 1a2b}, properties: {title: [{text: {content: Notes}}]}}, does: write, traces: [1a2b]}
API-patch-page API-update-a-block API-update-a-data-source:
  effect: write
  marked_destructive: true
  when: {archived: {delete: "true"}, in_trash: {delete: "true"}}
  example: {call: {page_id: 1a2b, in_trash: true}, does: delete, traces: [1a2b]}
API-patch-block-children API-update-page-markdown API-move-page:
  effect: write
  marked_destructive: true
  roles: {content: replace_content update_content insert_content replace_content_range, setting: after}
  example: {call: {block_id: 1a2b, children: [{type: paragraph}]}, does: write, traces: [1a2b]}
API-delete-a-block:
  effect: delete
  example: {call: {block_id: 1a2b}, does: delete, traces: [1a2b]}
API-create-a-comment:
  effect: send
  example: {call: {parent: {page_id: 1a2b}, rich_text: [{text: {content: Done}}]}, does: send, traces: [1a2b]}
