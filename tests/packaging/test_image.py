"""The Dockerfile's steps, carried out in bare roots, since no container engine is at hand."""

import json
import shlex

from roots import PROJECT, Root, output_of

DOCKERFILE = PROJECT / "deploy/container/Dockerfile"


def build() -> tuple[Root, dict[str, str]]:
    """Returns the last stage, and the instructions that only describe it."""
    context = Root("image-context")
    context.add_checkout("/context")
    context.run("xargs rm -rf <.dockerignore", cwd="/context")
    stages: dict[str, Root] = {}
    described = {}
    for line in DOCKERFILE.read_text().replace("\\\n", "").splitlines():
        instruction, _, rest = line.partition(" ")
        words = rest.split()
        if instruction == "FROM":
            name = words[2] if len(words) > 1 else "final"
            stage = stages[name] = Root(f"image-{name}")
        elif instruction == "RUN":
            stage.run(shlex.join(["sh", "-c", rest]))
        elif instruction == "COPY":
            source = (stages[words[0].removeprefix("--from=")] / words[1] if words[0].startswith("--from=")
                      else context / "/context" / words[0])
            output_of("cp", "-aT", source, stage / words[-1])
        elif instruction == "ENV":
            stage.env.update(word.partition("=")[::2] for word in words)
        elif instruction not in ("", "#"):
            assert instruction in ("USER", "VOLUME", "EXPOSE", "HEALTHCHECK", "ENTRYPOINT", "CMD")
            described[instruction] = rest
    return stage, described


def test_the_image_starts_as_its_user_and_is_healthy_only_while_it_runs() -> None:
    image, described = build()
    command = shlex.join(json.loads(described["ENTRYPOINT"]) + json.loads(described["CMD"]))
    health = shlex.join(json.loads(described["HEALTHCHECK"].partition(" CMD ")[2]))
    image.write("/etc/picket/sentinel.conf", (PROJECT / "deploy/sentinel.conf").read_text())
    image.entry = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *image.entry]

    output = image.run(f"""{command} &
                           until {health}; do ((SECONDS < 45)); sleep 0.2; done
                           picketctl history
                           kill $!; wait $!
                           {health} || echo "unhealthy as $UID" """, user=described["USER"])

    assert "unhealthy as 10001" in output
    assert (image / described["VOLUME"] / "state/state").exists()
    assert not (image / "/usr/bin/cc").is_symlink()
