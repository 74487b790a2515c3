apiVersion: v1
kind: ConfigMap
metadata:
  name: holdfast-state
  namespace: kube-system
data:
  format: "1"
binaryData:
  held.json.gz: H4sIAAAAAAAA/8SRy07rMBCG3+Vf+0h2Tm71EtiwYFWxQlm4zYAsxRf5QokqvztKGhXaF2BW4/ns3/rsM6wbKUK+nWGVIUgoMGQ9Qq7o37I8OJeenyDXBgyfasoEeUbShmJSxkOKbteLtmt2fcM5w7sOMe2J7JW0fCmGmNREe22P9IOqZkUnbUd3etHTpCOkaHhdMUSXw7IXgbaW4ejzqw00aXWYCDKFTAw5qg/aTKx7dGHxEn233isYDBkX5oc5LfNK1F3d/2/rvgyFwbvx8ggXc+/GVfxvRGM2RoUZt0qXz/Ee7Ldfxbe68xO87puuZYgn5bdZzXdtYdcsH9zXfJt2n8JvzvMylDKUoXwHAAD//2XO2Ps2AgAA
