apiVersion: v1
binaryData:
  held.json.gz: H4sIAAAAAAAA/8yRy2oDIRiF3+WsDYzTuRh3vWy6KBRCV2UWJvO3CI4OXpKG4LuXuTS9PEHPSv1EPN9/gXU9BcjXC6waCBIKDEn3kDPaTNu9c/HxAXJegOGoTCLIC6IeKEQ1jJC83YqqbNqtqIuC4U37EHdE9kpEMYUhRGVop+2BvlFZz+ikbe9OT9oYHSB5XVQlQ3DJT3dXGjb0MTofyYNhoMH587NJ4faotFF7Q5BtzRu+LdtGMKSg3mltZ92981NXLtr5L/zrgbtznM5LXrWVuGkqkbvMMLp+EbPYGF0/y/gf5TcHZ6PSlny4enixnoxeJESf6Hf9ZbjjCPbTRVms+eOiyF3OXe7yZwAAAP//t5LKPCICAAA=
data:
  format: "1"
kind: ConfigMap
metadata:
  name: holdfast-state
  namespace: kube-system
