# Name your image below, then: kubectl apply -k deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - holdfast.yaml # or holdfast-ha.yaml
images:
  - name: localhost/holdfast
    newName: localhost/holdfast
    newTag: v0.3.0
