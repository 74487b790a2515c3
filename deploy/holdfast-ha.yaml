# Generated from deploy/chart by 'make manifests'. Do not edit.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: holdfast
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: holdfast
    app.kubernetes.io/name: holdfast
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: "holdfast"
      app.kubernetes.io/instance: "holdfast"
---
# Kubelets get tokens of this account, and never holdfast's own. No pod runs as it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: holdfast-kubelet
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: holdfast
    app.kubernetes.io/name: holdfast
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: holdfast
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: holdfast
    app.kubernetes.io/name: holdfast
---
# holdfast writes the data. Declaring none here is what keeps an upgrade from wiping it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: holdfast-state
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: holdfast
    app.kubernetes.io/name: holdfast
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: holdfast-kubelet
  labels:
    app.kubernetes.io/instance: holdfast
    app.kubernetes.io/name: holdfast
rules:
  - apiGroups: [""]
    resources: [nodes/metrics, nodes/stats]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: holdfast
  labels:
    app.kubernetes.io/instance: holdfast
    app.kubernetes.io/name: holdfast
rules:
  # The kubelet's Prometheus endpoints, and its summary. A pod without --kubelet-service-account needs them, as in an upgrade.
  - apiGroups: [""]
    resources: [nodes/metrics, nodes/stats]
    verbs: [get]
  # Which kubelets to ask, and which pods to expect from each.
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [get, list, watch]
  # The CA by which holdfast recognises the aggregator, which is in kube-system. Some platforms allow no RoleBinding there.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [extension-apiserver-authentication]
    verbs: [get, list, watch]
  # The HPAs' targets, which decide whether a pod without a fresh value is served. A scale's selector ties an HPA to its query.
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: ["*"]
    resources: ["*/scale"]
    verbs: [get]
---
# Part of the built-in view, edit and admin roles. It leaves out nodes/diagnosis, which quotes kubelets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: holdfast-view
  labels:
    app.kubernetes.io/instance: holdfast
    app.kubernetes.io/name: holdfast
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [metrics.k8s.io, holdfast-metrics.github.io]
    resources: [nodes, pods]
    verbs: [get, list, watch]
  - apiGroups: [custom.metrics.k8s.io]
    resources: ["pods/holdfast_cpu_usage","pods/holdfast_cpu_utilization","pods/holdfast_memory_usage","pods/holdfast_memory_utilization"]
    verbs: [get, list]
---
# What `holdfast doctor` reads. It is bound to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: holdfast-doctor
  labels:
    app.kubernetes.io/instance: holdfast
    app.kubernetes.io/name: holdfast
rules:
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [nodes, pods, services]
    verbs: [get, list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list]
  - apiGroups: [metrics.k8s.io, holdfast-metrics.github.io]
    resources: [nodes, pods]
    verbs: [get, list]
  - apiGroups: [metrics.k8s.io, holdfast-metrics.github.io]
    resources: [nodes/diagnosis]
    verbs: [get]
  - apiGroups: [custom.metrics.k8s.io]
    resources: ["pods/holdfast_cpu_usage","pods/holdfast_cpu_utilization","pods/holdfast_memory_usage","pods/holdfast_memory_utilization"]
    verbs: [get, list]
  # For the affected workloads and autoscalers, and for holdfast's own rollout.
  - apiGroups: [apps]
    resources: [deployments, replicasets]
    verbs: [list]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list]
  - apiGroups: ["*"]
    resources: ["*/scale"]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: holdfast-kubelet
  labels:
    app.kubernetes.io/instance: holdfast
    app.kubernetes.io/name: holdfast
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: holdfast-kubelet
subjects:
  - kind: ServiceAccount
    name: holdfast-kubelet
    namespace: "kube-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: holdfast
  labels:
    app.kubernetes.io/instance: holdfast
    app.kubernetes.io/name: holdfast
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: holdfast
subjects:
  - kind: ServiceAccount
    name: holdfast
    namespace: "kube-system"
---
# Lets holdfast ask kube-apiserver who a caller is, and what the caller may read.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: holdfast-auth-delegator
  labels:
    app.kubernetes.io/instance: holdfast
    app.kubernetes.io/name: holdfast
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:auth-delegator
subjects:
  - kind: ServiceAccount
    name: holdfast
    namespace: "kube-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: holdfast-kubelet-token
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: holdfast
    app.kubernetes.io/name: holdfast
rules:
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [holdfast-kubelet]
    verbs: [create]
---
# Events about Nodes live in the default namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: holdfast-events
  namespace: default
  labels:
    app.kubernetes.io/instance: holdfast
    app.kubernetes.io/name: holdfast
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: holdfast-state
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: holdfast
    app.kubernetes.io/name: holdfast
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [holdfast-state]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: holdfast-kubelet-token
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: holdfast
    app.kubernetes.io/name: holdfast
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: holdfast-kubelet-token
subjects:
  - kind: ServiceAccount
    name: holdfast
    namespace: "kube-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: holdfast-events
  namespace: "default"
  labels:
    app.kubernetes.io/instance: holdfast
    app.kubernetes.io/name: holdfast
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: holdfast-events
subjects:
  - kind: ServiceAccount
    name: holdfast
    namespace: "kube-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: holdfast-state
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: holdfast
    app.kubernetes.io/name: holdfast
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: holdfast-state
subjects:
  - kind: ServiceAccount
    name: holdfast
    namespace: "kube-system"
---
apiVersion: v1
kind: Service
metadata:
  name: holdfast
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: holdfast
    app.kubernetes.io/name: holdfast
  annotations:
    holdfast/apiservices: v1beta1.metrics.k8s.io
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: "holdfast"
    app.kubernetes.io/instance: "holdfast"
  ports:
    - name: https
      port: 443
      targetPort: https
      protocol: TCP
      appProtocol: https
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: holdfast
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: holdfast
    app.kubernetes.io/name: holdfast
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/instance: holdfast
      app.kubernetes.io/name: holdfast
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: holdfast
        app.kubernetes.io/name: holdfast
    spec:
      serviceAccountName: holdfast
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-cluster-critical
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/instance: holdfast
            app.kubernetes.io/name: holdfast
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        nodeTaintsPolicy: Honor
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: DoNotSchedule
      - labelSelector:
          matchLabels:
            app.kubernetes.io/instance: holdfast
            app.kubernetes.io/name: holdfast
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
      containers:
        - name: holdfast
          image: "localhost/holdfast:v0.3.0"
          imagePullPolicy: IfNotPresent
          args:
            - --secure-port=10250
            - --shutdown-delay-duration=10s
            - --state-configmap=holdfast-state
            - --kubelet-service-account=holdfast-kubelet
            - --cert-dir=/tmp
            - --kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname
            - --kubelet-use-node-status-port
            - --metric-resolution=15s
          ports:
            - name: https
              containerPort: 10250
              protocol: TCP
          terminationMessagePolicy: FallbackToLogsOnError
          livenessProbe:
            failureThreshold: 6
            httpGet:
              path: /livez
              port: https
              scheme: HTTPS
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            failureThreshold: 10
            httpGet:
              path: /readyz
              port: https
              scheme: HTTPS
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 50m
              memory: 120Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            runAsUser: 1000
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: tmp
          emptyDir: {}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1beta1.metrics.k8s.io
  labels:
    app.kubernetes.io/component: apiservice
    app.kubernetes.io/instance: holdfast
    app.kubernetes.io/name: holdfast
spec:
  group: metrics.k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  service:
    name: holdfast
    namespace: "kube-system"
    port: 443
  insecureSkipTLSVerify: true
