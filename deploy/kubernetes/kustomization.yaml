apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - statefulset.yaml
  - service.yaml

# The generated name holds a hash, so a changed config restarts the pods.
configMapGenerator:
  - name: liac-config
    files: [liac.toml]

# Copies the StatefulSet's `replicas` into the N of --shard=I/N.
replacements:
  - source: { kind: StatefulSet, name: liac, fieldPath: spec.replicas }
    targets:
      - select: { kind: StatefulSet, name: liac }
        fieldPaths: ["spec.template.spec.containers.[name=liac].args.1"]
        options: { delimiter: /, index: 1 }
