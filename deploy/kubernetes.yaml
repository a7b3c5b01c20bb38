# Three secured nodes. They need the Secret "dynring": see docs/deploying.md.
apiVersion: v1
kind: Service
metadata:
  name: dynring # for clients: only the nodes that are ready
spec:
  selector: {app.kubernetes.io/name: dynring}
  ports:
    - {name: https, port: 7070}
    - {name: cql, port: 9042}
    - {name: zookeeper, port: 2181}
---
apiVersion: v1
kind: Service
metadata:
  name: dynring-nodes # for the nodes, which must find each other in order to become ready
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: dynring}
  ports:
    - {name: gossip, port: 7072}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: dynring
spec:
  replicas: 3
  serviceName: dynring-nodes
  podManagementPolicy: Parallel # a cluster is founded only when all of --join are up
  minReadySeconds: 30 # in an update, time for a node to get the writes that it missed
  selector:
    matchLabels: {app.kubernetes.io/name: dynring}
  template:
    metadata:
      labels: {app.kubernetes.io/name: dynring}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity: # two copies on one machine would fail together
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: dynring}
      containers:
        - name: dynd
          image: registry.example.com/dynring:0.1.0
          command:
            - dynd
            - --name=$(POD_NAME)
            - --listen=0.0.0.0
            - --advertise=$(POD_IP) # for a while after a restart, the pod's name leads to its old address
            - --join=dynring-0.dynring-nodes,dynring-1.dynring-nodes,dynring-2.dynring-nodes
            - --data-dir=/var/lib/dynring/data
            - --memory=1GiB
            - --secret-file=/etc/dynring/secret
            - --second-secret-file=/etc/dynring/second-secret
            - --admin-password-file=/etc/dynring/admin-password
            - --tls-cert=/etc/dynring/cert.pem
            - --tls-key=/etc/dynring/key.pem
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            # For: kubectl exec dynring-0 -- dynctl status
            - {name: DYNRING_CA, value: /etc/dynring/ca.pem}
            - {name: DYNRING_PASSWORD_FILE, value: /etc/dynring/admin-password}
          ports:
            - {name: https, containerPort: 7070}
            - {name: cql, containerPort: 9042}
            - {name: zookeeper, containerPort: 2181}
          # No liveness probe: a node that cannot go on exits, and killing a slow one adds to the others' load.
          readinessProbe:
            httpGet: {scheme: HTTPS, port: 7070, path: /readyz}
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 2Gi} # --memory, and as much again for cached files
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/dynring}
            - {name: secret, mountPath: /etc/dynring, readOnly: true}
      volumes:
        - name: secret
          secret: {secretName: dynring, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: dynring
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: dynring}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dynring
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: dynring}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7070}, {port: 9042}, {port: 2181}] # each demands TLS and a login
    - ports: [{port: 7071}, {port: 7072}, {port: 7072, protocol: UDP}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: dynring}
