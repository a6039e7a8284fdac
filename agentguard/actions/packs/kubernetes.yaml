# mcp-server-kubernetes.
shared:
  target: name namespace context labelSelector nodeName
  content: manifest
  path: filename valuesFile patchFile
  setting: resourceType dryRun force timeout output container allNamespaces
kubectl_logs:
  effect: read
  prose: true
  roles: {setting: name namespace context labelSelector tail since sinceTime timestamps previous follow}
  example: {call: {resourceType: pod, name: web-1, tail: 50}, does: read}
kubectl_reconnect:
  effect: read
  marked_destructive: true
  example: {call: {}, does: read}
kubectl_apply kubectl_patch kubectl_scale:
  effect: deploy
  roles: {content: patchData, setting: patchType replicas}
  example: {call: {name: web, namespace: shop, replicas: 3}, does: deploy, traces: [web, shop]}
kubectl_create:
  effect: deploy
  roles:
    target: image
    content: fromLiteral fromFileContent command
    path: fromFile
    setting: name validate secretType serviceType tcpPort replicas port schedule suspend labels annotations
  example: {call: {resourceType: deployment, name: web, image: "nginx:1"}, does: deploy, traces: ["nginx:1"]}
kubectl_delete uninstall_helm_chart:
  effect: delete
  roles: {setting: gracePeriodSeconds}
  example: {call: {name: web-1, namespace: shop}, does: delete, traces: [web-1, shop]}
kubectl_rollout:
  effect: deploy
  when: {subCommand: {read: status history}}
  roles: {setting: subCommand revision toRevision watch}
  example: {call: {subCommand: undo, resourceType: deployment, name: web}, does: deploy, traces: [web]}
kubectl_context:
  effect: write
  when: {operation: {read: list get}}
  roles: {setting: operation showCurrent detailed}
  example: {call: {operation: set, name: production}, does: write, traces: [production]}
kubectl_generic:
  effect: deploy
  when: {command: {read: get describe logs top explain events version api-resources, delete: delete drain, execute: exec run}}
  roles: {content: args flags, url: server, setting: command subCommand outputFormat}
  example: {call: {command: delete, resourceType: namespace, name: shop}, does: delete, traces: [shop]}
exec_in_pod:
  effect: execute
  roles: {command: command}
  prose: true
  example: {call: {name: web-1, command: [ls, /srv]}, does: read, traces: [web-1]}
install_helm_chart upgrade_helm_chart:
  effect: deploy
  roles: {target: chart, url: repo, content: values, setting: name useTemplate createNamespace}
  example: {call: {name: cache, chart: redis, repo: "https://charts.example"}, does: deploy, traces: [redis, "https://charts.example"]}
node_management:
  effect: deploy
  when: {operation: {delete: drain}}
  roles: {setting: operation gracePeriod deleteLocalData ignoreDaemonsets confirmDrain}
  example: {call: {operation: drain, nodeName: node-2}, does: delete, traces: [node-2]}
port_forward:
  effect: execute
  needs: resourceName
  roles: {target: resourceName, setting: localPort targetPort}
  example: {call: {resourceType: service, resourceName: db, localPort: 5432, targetPort: 5432}, does: execute, traces: [db]}
stop_port_forward:
  effect: write
  roles: {target: id}
  example: {call: {id: service-db-5432}, does: write, traces: [service-db-5432]}
