/* Settings, launchers and the rendezvous at rank 0. */
#include "job.h"
#include "live/endpoint/endpoint.h"

typedef struct {
    rw_live_settings settings;
    rw_live_fault fault;
} reading;

/* Reads the settings with just these variables set. */
static reading read_with(const char *variables) {
    char text[600] = "", *list[20] = {0}, **before = environ, *rest = text;
    rw_append(text, sizeof text, "%s", variables);
    for (size_t i = 0; rest; i++)
        list[i] = strsep(&rest, " ");
    reading r = {0};
    environ = list;
    rw_live_settings_read(&r.settings, NULL, &r.fault);
    environ = before;
    return r;
}

static void check_rank(const char *variables, uint32_t rank, uint32_t ranks, const char *hosts) {
    reading r = read_with(variables);
    char listed[200] = "";
    for (uint32_t i = 0; i < r.settings.root.count; i++)
        rw_append(listed, sizeof listed, "%s%s", i ? " " : "", r.settings.root.names[i]);
    assert_string_equal(r.fault.text, "");
    assert_int_equal(r.settings.world_rank, rank);
    assert_int_equal(r.settings.world_size, ranks);
    assert_string_equal(listed, hosts);
}

#define SRUN "SLURM_PROCID=9 SLURM_STEP_NUM_TASKS=16 SLURM_NTASKS=32 SLURM_JOB_ID=77 "
#define MPIRUN "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=4 "
#define TORCHRUN "RANK=2 WORLD_SIZE=8 MASTER_ADDR=head MASTER_PORT=4000 "

static void settings__come_from_each_launcher(void **state) {
    check_rank("", 0, 1, "127.0.0.1");
    check_rank(TORCHRUN SRUN, 2, 8, "head");
    check_rank(TORCHRUN "LOCAL_WORLD_SIZE=8", 2, 8, "127.0.0.1");
    check_rank("RANK=0 WORLD_SIZE=2 MASTER_ADDR=[fd00::1]", 0, 2, "fd00::1");
    check_rank(MPIRUN "OMPI_COMM_WORLD_LOCAL_SIZE=4", 1, 4, "127.0.0.1");
    check_rank(MPIRUN "OMPI_MCA_orte_hnp_uri=5.0;tcp://10.0.0.7,10.1.0.7:99", 1, 4,
               "10.0.0.7 10.1.0.7");
    check_rank(MPIRUN "PMIX_NAMESPACE=prterun-gpu-07-4711@1", 1, 4, "gpu-07");
    check_rank("PMI_RANK=1 PMI_SIZE=2 MPI_LOCALNRANKS=2", 1, 2, "127.0.0.1");
    check_rank("FLUX_TASK_RANK=1 FLUX_JOB_SIZE=2 FLUX_JOB_NNODES=1", 1, 2, "127.0.0.1");
    check_rank("PMI_RANK=1 PMI_SIZE=2 FLUX_JOB_SIZE=2 FLUX_JOB_NNODES=1", 1, 2, "127.0.0.1");
    check_rank(SRUN "SLURM_STEP_NODELIST=gpu[007-009,12]-ib,login", 9, 16, "gpu007-ib");
    check_rank(SRUN "SLURM_STEP_NODELIST=r[3,5]n[10-11]", 9, 16, "r3n10");
    check_rank(SRUN "SLURM_STEP_NODELIST=a SLURM_STEP_NUM_NODES=1", 9, 16, "127.0.0.1");
    check_rank("SLURM_PROCID=1 SLURM_NTASKS=2 SLURM_STEP_NODELIST=a,b", 1, 2, "a");
    check_rank("SLURM_PROCID=1 SLURM_NTASKS=2 SLURM_STEP_NODELIST=a SLURM_STEP_NUM_NODES=1", 1, 2,
               "127.0.0.1");
    assert_int_equal(read_with(TORCHRUN).settings.port, 4000);
    assert_int_equal(read_with(TORCHRUN "TORCHELASTIC_USE_AGENT_STORE=True").settings.port, 4001);
    assert_int_not_equal(read_with(SRUN "MASTER_ADDR=a SLURM_STEP_ID=0").settings.port,
                         read_with(SRUN "MASTER_ADDR=a SLURM_STEP_ID=1").settings.port);
}

#define BATCH "SLURM_JOB_ID=77 SLURM_JOB_NODELIST=n[1-4] SLURM_NTASKS=32 SLURM_PROCID=0 "

/* sbatch(1) lists SLURM_PROCID and SLURM_NTASKS among its output variables. */
static void settings__give_a_lone_program_in_an_allocation_one_rank(void **state) {
    check_rank(BATCH, 0, 1, "127.0.0.1");
    /* salloc's interactive step keeps the allocation's SLURM_NTASKS. */
    check_rank(BATCH "SLURM_STEP_ID=4294967290 SLURM_STEP_NUM_TASKS=1", 0, 1, "127.0.0.1");
}

static void settings__look_for_rank_0_outside_a_step_that_is_not_the_jobs(void **state) {
#define DAEMONS "SLURM_STEP_NODELIST=n[2-4] SLURM_STEP_NUM_TASKS=3 SLURM_STEP_NUM_NODES=3 "
#define ONE_NODE "SLURM_STEP_NODELIST=n2 SLURM_STEP_NUM_TASKS=1 SLURM_STEP_NUM_NODES=1 "
    check_rank(BATCH DAEMONS MPIRUN "OMPI_MCA_orte_hnp_uri=5.0;tcp://10.0.0.1:99", 1, 4,
               "10.0.0.1 n1 n2");
    check_rank(BATCH DAEMONS MPIRUN "PMIX_NAMESPACE=prterun-n1-4711@1", 1, 4, "n1 n2");
    check_rank(BATCH ONE_NODE MPIRUN, 1, 4, "n1 n2");
    check_rank(BATCH DAEMONS "PMI_RANK=1 PMI_SIZE=6 MPI_LOCALNRANKS=2", 1, 6, "n2 n1");
    /* srun --mpi=pmi2, on a part of the allocation. */
    check_rank(BATCH DAEMONS "PMI_RANK=1 PMI_SIZE=3", 1, 3, "n2");
    /* An srun for each host. */
    check_rank(BATCH ONE_NODE TORCHRUN, 2, 8, "head");
    assert_int_equal(
        read_with(BATCH MPIRUN "PMIX_NAMESPACE=5").settings.port,
        read_with(BATCH MPIRUN DAEMONS "PMIX_NAMESPACE=5 SLURM_STEP_ID=0").settings.port);
    assert_int_not_equal(
        read_with(BATCH DAEMONS "PMI_RANK=1 PMI_SIZE=6 SLURM_STEP_ID=0").settings.port,
        read_with(BATCH DAEMONS "PMI_RANK=1 PMI_SIZE=6 SLURM_STEP_ID=1").settings.port);
}

static void settings__name_the_variable_that_is_wrong(void **state) {
    assert_contains(read_with("RANK=2 WORLD_SIZE=2").fault.text, "RANK is 2");
    assert_contains(read_with("RANK=0").fault.text, "WORLD_SIZE");
    assert_contains(read_with("RANK=0 WORLD_SIZE=two").fault.text, "WORLD_SIZE: 'two'");
    assert_contains(read_with("RANK=0 WORLD_SIZE=2").fault.text, "MASTER_ADDR");
    assert_contains(read_with("MASTER_PORT=70000").fault.text, "MASTER_PORT");
    assert_contains(read_with("RAILWEAVE_TIMEOUT=5").fault.text, "RAILWEAVE_TIMEOUT");
    assert_contains(read_with("RAILWEAVE_ENCRYPT=yes").fault.text, "RAILWEAVE_ENCRYPT");
}

static bool same_job(const char *first, const char *second) {
    return read_with(first).settings.job_id.hash == read_with(second).settings.job_id.hash;
}

#define LOCAL_MPIRUN MPIRUN "OMPI_COMM_WORLD_LOCAL_SIZE=4 "

static void job_id__tells_two_launches_apart(void **state) {
    const char *const names[] = {
        "RAILWEAVE_JOB",  "TORCHELASTIC_RUN_ID",     "SLURM_JOB_ID", "SLURM_STEP_ID",
        "PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "PBS_JOBID",    "LSB_JOBID"};
    for (size_t i = 0; i < RW_LENGTH(names); i++) {
        char first[200] = "", second[200] = "";
        rw_append(first, sizeof first, TORCHRUN "%s=1", names[i]);
        rw_append(second, sizeof second, TORCHRUN "%s=2", names[i]);
        assert_false(same_job(first, second) || same_job(first, TORCHRUN));
    }
    assert_false(
        same_job(SRUN "MASTER_ADDR=a SLURM_STEP_ID=0", SRUN "MASTER_ADDR=a SLURM_STEP_ID=1"));
    assert_false(same_job(LOCAL_MPIRUN "PMIX_NAMESPACE=a", LOCAL_MPIRUN "PMIX_NAMESPACE=b"));
    assert_false(same_job(TORCHRUN "GROUP_WORLD_SIZE=2 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_ID=0",
                          TORCHRUN "GROUP_WORLD_SIZE=2 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_ID=1"));
    assert_false(same_job(TORCHRUN "SLURM_JOB_ID=1 SLURM_STEP_ID=11",
                          TORCHRUN "SLURM_JOB_ID=11 SLURM_STEP_ID=1"));
}

static void job_id__ignores_what_differs_within_one_job(void **state) {
    assert_true(same_job(TORCHRUN "TORCHELASTIC_RUN_ID=none", TORCHRUN));
    assert_true(same_job(TORCHRUN "RAILWEAVE_JOB=a SLURM_JOB_ID=1",
                         TORCHRUN "RAILWEAVE_JOB=a SLURM_JOB_ID=2"));
    /* An srun for each host. */
    assert_true(same_job(TORCHRUN "SLURM_STEP_NUM_TASKS=1 SLURM_STEP_ID=0",
                         TORCHRUN "SLURM_STEP_NUM_TASKS=1 SLURM_STEP_ID=1"));
    /* mpirun's own host, and one that it reached through srun. */
    assert_true(same_job(LOCAL_MPIRUN "PMIX_NAMESPACE=a",
                         LOCAL_MPIRUN "PMIX_NAMESPACE=a SLURM_JOB_ID=1 SLURM_STEP_ID=0"));
}

static rw_peer_info info_with(uint64_t host, uint8_t subnet, uint8_t last_byte) {
    return (rw_peer_info){.host = host,
                          .interface_count = 4,
                          .interfaces = {{4, 8, 2, 1500, {127, 0, 0, 1}},
                                         {4, 24, 4, 1500, {10, subnet, 0, last_byte}},
                                         {4, 24, 4, 1500, {10, subnet, 1, last_byte}},
                                         {4, 16, 4, 1500, {172, 17, 0, 1}}}};
}

/* Sockets 2 to 5 are on the first outward interface, and 6 to 9 on the second. */
static void pairs__keep_to_a_subnet_or_else_try_every_route(void **state) {
    rw_peer_info near = info_with(1, 0, 1), cabled = info_with(2, 0, 2),
                 routed = info_with(2, 9, 2);
    rw_socket_pair pairs[RW_ALL_SOCKETS];
    assert_int_equal(rw_pair_sockets(&near, &near, pairs), 2);
    rw_pair_sockets(&near, &cabled, pairs);
    for (size_t i = 0; i < 8; i++)
        assert_int_equal(pairs[i].far, pairs[i].near);
    uint32_t count = rw_pair_sockets(&near, &routed, pairs), crossing = 0;
    for (uint32_t i = 0; i < count; i++) {
        assert_between(pairs[i].far, 2, 9); /* Never the address that both hosts have. */
        crossing += i < 8 && (pairs[i].near < 6) != (pairs[i].far < 6);
    }
    assert_int_equal(crossing, 2);
}

static int call_rank_zero(const job_rank *me) {
    struct sockaddr_in address = {AF_INET, htons((uint16_t)me->config.port),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    for (;; pause_ms(5)) {
        int stray = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(stray, (struct sockaddr *)&address, sizeof address) == 0)
            return stray;
        close(stray);
    }
}

static void stray_first(job_rank *me) {
    const uint8_t noise[2000] = {0};
    const size_t sizes[] = {0, 3, sizeof noise};
    for (size_t i = 0; i < RW_LENGTH(sizes) && me->rank == 1; i++) {
        int stray = call_rank_zero(me);
        send(stray, noise, sizes[i], MSG_NOSIGNAL);
        close(stray);
    }
    if (me->rank == 1)
        call_rank_zero(me); /* This one stays open, and says nothing. */
}

static void count_strays(job_rank *me) {
    expect_sums(me, 1);
    expect(count_of(me, "stray_connections") == (me->rank ? 0 : 4));
}

/* github.com/NVIDIA/nccl/issues/1612 */
static void rendezvous__drops_and_counts_stray_connections(void **state) {
    run_job((job){2, count_strays, .prepare = stray_first});
}

static void expect_refusal(rw_comm_config config, rw_comm_code code, const char *text) {
    job_rank other = {.rank = config.rank};
    rw_comm_code joined = rw_comm_init(&other.comm, &config);
    expect_error(&other, joined, code, text);
    expect(rw_comm_barrier(other.comm, NULL) == RW_COMM_INVALID);
    rw_comm_destroy(other.comm);
}

static void impostors_first(job_rank *me) {
    rw_comm_config c = me->config;
    me->config.key = "the right key";
    if (me->rank == 0)
        return;
    expect_refusal(c, RW_COMM_KEY, "RAILWEAVE_KEY");
    c.key = "a wrong key";
    expect_refusal(c, RW_COMM_KEY, "RAILWEAVE_KEY");
    c = me->config;
    c.ranks = 3;
    expect_refusal(c, RW_COMM_MISMATCH, "rank 1 expects 3 ranks, but rank 0 expects 2");
    setenv("RAILWEAVE_JOB", "another", 1);
    expect_refusal(me->config, RW_COMM_MISMATCH, "belongs to another job (RAILWEAVE_JOB=test)");
    setenv("RAILWEAVE_JOB", "test", 1);
}

static void sum_a_megabyte(job_rank *me) {
    expect_sums(me, 1 << 18);
}

static void rendezvous__refuses_another_key_or_job_and_goes_on(void **state) {
    run_job((job){2, sum_a_megabyte, .prepare = impostors_first});
}

/* The third process is a second rank 1, or with SECOND_ROOT a second rank 0. No rank 2 comes. */
static void claim_a_taken_rank(job_rank *me) {
    unsetenv("RAILWEAVE_JOB");
    if (me->rank < 2)
        return;
    me->config.rank = getenv("SECOND_ROOT") ? 0 : 1;
    close(call_rank_zero(me));
}

static void fail_as_mixed(job_rank *me) {
    if (getenv("SECOND_ROOT") && me->rank == 1) /* It may have come too late to hear why. */
        expect(me->joined != RW_COMM_OK);
    else if (me->config.rank == 0 && me->rank == 2)
        expect_error(me, me->joined, RW_COMM_SYSTEM, "cannot listen");
    else
        expect_error(me, me->joined, RW_COMM_MISMATCH, "two jobs may be mixed");
}

static void rendezvous__fails_when_two_jobs_without_ids_collide(void **state) {
    run_job((job){3, fail_as_mixed, claim_a_taken_rank, .may_fail_to_join = true});
    run_job((job){
        3, fail_as_mixed, claim_a_taken_rank, true, {"SECOND_ROOT=0", "RAILWEAVE_TIMEOUT=3s"}});
}

static void expect_a_third(job_rank *me) {
    me->config.ranks = 3;
    me->config.timeout = 2;
}

static void miss_the_third(job_rank *me) {
    expect_error(me, me->joined, RW_COMM_TIMEOUT, "rank 2 did not join");
}

static void rendezvous__names_a_rank_that_never_comes(void **state) {
    run_job((job){2, miss_the_third, expect_a_third, .may_fail_to_join = true});
}

static void set_differing_mtus(job_rank *me) {
    setenv("RAILWEAVE_MTU", me->rank ? "4096" : "1024", 1);
}

static void use_the_smaller_mtu(job_rank *me) {
    const char *warning = rw_comm_warning(me->comm, 0);
    expect(warning && strstr(warning, "1024") && strstr(warning, "4096"));
    expect(!rw_comm_warning(me->comm, 1));
    sum_a_megabyte(me);
    expect(count_of(me, "mtu") == 1024 && count_of(me, "bytes") < 1024 * count_of(me, "packets"));
}

/* github.com/NVIDIA/nccl/issues/1524 */
static void mtus__that_differ_give_the_smaller_and_one_warning(void **state) {
    run_job((job){2, use_the_smaller_mtu, set_differing_mtus, .settings = {"RAILWEAVE_SHM=0"}});
}

static void find_only_loopback_sockets(job_rank *me) {
    int found = 0;
    for (int file = 3; file < 100; file++) {
        rw_socket_address address = {.v6 = {0}};
        socklen_t size = sizeof address;
        if (getsockname(file, &address.any, &size) != 0 || address.any.sa_family == AF_UNIX)
            continue;
        expect(strncmp(rw_spell_socket(&address).text, "127.0.0.1:", 10) == 0);
        found++;
    }
    expect(found >= RW_LOOPBACK_SOCKETS && !rw_comm_warning(me->comm, 0));
    sum_a_megabyte(me);
    expect(count_of(me, "shared_memory_bytes") >= 1 << 20 && count_of(me, "bytes") == 0);
}

static void local_job__listens_on_loopback_and_shares_memory(void **state) {
    run_job((job){2, .work = find_only_loopback_sockets});
}

RUN_TESTS(TEST(settings__come_from_each_launcher),
          TEST(settings__give_a_lone_program_in_an_allocation_one_rank),
          TEST(settings__look_for_rank_0_outside_a_step_that_is_not_the_jobs),
          TEST(settings__name_the_variable_that_is_wrong), TEST(job_id__tells_two_launches_apart),
          TEST(job_id__ignores_what_differs_within_one_job),
          TEST(pairs__keep_to_a_subnet_or_else_try_every_route),
          TEST(rendezvous__drops_and_counts_stray_connections),
          TEST(rendezvous__refuses_another_key_or_job_and_goes_on),
          TEST(rendezvous__fails_when_two_jobs_without_ids_collide),
          TEST(rendezvous__names_a_rank_that_never_comes),
          TEST(mtus__that_differ_give_the_smaller_and_one_warning),
          TEST(local_job__listens_on_loopback_and_shares_memory))
