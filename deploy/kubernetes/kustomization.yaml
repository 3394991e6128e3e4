# One model, on a Kafka and a Redis that you already run. See docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - learner.yaml
  - worker.yaml

images:
  - name: streamrec
    newName: registry.example.com/streamrec
    newTag: 0.1.0

# Any STREAMREC_ variable can go here; a change restarts the pods. STREAMREC_REDIS and the keys
# belong in the Secret named streamrec. A Kafka login needs STREAMREC_KAFKA_TLS=true.
configMapGenerator:
  - name: streamrec
    literals:
      - STREAMREC_KAFKA=kafka:9092
      - STREAMREC_TOPIC=ratings
      - STREAMREC_MODEL=default
