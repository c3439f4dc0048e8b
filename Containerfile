# git-locks and busybox, and nothing else: no git, no libc. See docs/install.md.
FROM rust:1.100 AS build
RUN apt-get update && apt-get install -y --no-install-recommends busybox-static
WORKDIR /src
COPY . .
RUN make static

# tests/package/bare_root.rs takes the same steps, without a container engine.
FROM scratch
COPY --from=build /bin/busybox /src/target/static/git-locks /bin/
RUN ["/bin/busybox", "--install", "-s", "/bin"]
RUN ["/bin/git-locks", "--install", "/bin"]
# Containers share their locks by mounting one volume here.
ENV PATH=/bin GIT_LOCKS_STORE=/locks
WORKDIR /work
CMD ["sh"]
