# Three nodes with TLS and passwords, for Kubernetes 1.32 or later. See docs/deployment.md.
apiVersion: v1
kind: Service
metadata: { name: keelson, namespace: keelson }
spec:
  clusterIP: None
  # Nodes must find each other before any is ready.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: keelson }
  ports:
    - { name: http, port: 7080 }
    - { name: grpc, port: 7090 }
    - { name: peer, port: 7091 }
    - { name: kafka, port: 9092 }
---
apiVersion: v1
kind: Service
metadata: { name: bootstrap, namespace: keelson }
spec:
  selector: { app.kubernetes.io/name: keelson }
  ports:
    - { name: http, port: 7080 }
    - { name: grpc, port: 7090 }
    - { name: kafka, port: 9092 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: keelson, namespace: keelson }
spec:
  # A restarted node is ready only once it is in sync, so this keeps two copies of everything.
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: keelson }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: keelson, namespace: keelson }
spec:
  serviceName: keelson
  replicas: 3
  ordinals: { start: 1 }
  # Founding the cluster takes all of its first voters.
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app.kubernetes.io/name: keelson }
  template:
    metadata:
      labels: { app.kubernetes.io/name: keelson }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: { app.kubernetes.io/name: keelson }
      containers:
        - name: keelson
          image: keelson:0.1.0
          env:
            - name: KEELSON_NODE_ID
              valueFrom:
                fieldRef: { fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']" }
            - name: HOST
              value: keelson-$(KEELSON_NODE_ID).keelson.keelson.svc
            - name: KEELSON_ADVERTISED_LISTENERS
              value: GRPC://$(HOST):7090,PEER://$(HOST):7091,HTTP://$(HOST):7080,SASL_SSL://$(HOST):9092
            - name: KEELSON_CONTROLLER_QUORUM_VOTERS
              value: 1@keelson-1.keelson.keelson.svc:7091,2@keelson-2.keelson.keelson.svc:7091,3@keelson-3.keelson.keelson.svc:7091
          ports:
            - { name: http, containerPort: 7080 }
            - { name: grpc, containerPort: 7090 }
            - { name: peer, containerPort: 7091 }
            - { name: kafka, containerPort: 9092 }
          livenessProbe:
            httpGet: { scheme: HTTPS, port: http, path: /healthz }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { scheme: HTTPS, port: http, path: /readyz }
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            requests: { cpu: '1', memory: 1Gi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/keelson }
            - { name: security, mountPath: /etc/keelson, readOnly: true }
      volumes:
        - name: security
          secret: { secretName: keelson, defaultMode: 288 } # 0440
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 100Gi }
