#include "fabric/topology_file.h"

enum { SIMAI_HEADER_WORDS = 6 };

/* SimAI's header ends with a GPU type, where HPCC's file has only numbers. */
static bool sixth_word_is_a_name(rw_tokenizer ahead) {
    for (int i = 1; i < SIMAI_HEADER_WORDS; i++)
        if (!rw_tokenizer_next_is_number(&ahead) || !rw_tokenizer_next(&ahead) ||
            !rw_tokenizer_seek(&ahead))
            return false;
    return !rw_tokenizer_next_is_number(&ahead);
}

static rw_status read_any(rw_tokenizer *words, rw_fabric *fabric) {
    if (!rw_tokenizer_seek(words))
        return rw_fail_at(words->diag, words->where, "the topology file is empty");
    if (!rw_tokenizer_next_is_number(words))
        return rw_read_htsim_topology(words, fabric);
    if (sixth_word_is_a_name(*words))
        return rw_read_ns3_topology(words, RW_SIMAI_HEADER, fabric);
    rw_tokenizer ahead = *words;
    uint32_t header_words = rw_tokenizer_skip_line(&ahead);
    if (header_words == RW_HPCC_HEADER || header_words == RW_POWERTCP_HEADER ||
        header_words == RW_REVERIE_HEADER)
        return rw_read_ns3_topology(words, (rw_ns3_header)header_words, fabric);
    return rw_fail_at(
        words->diag, words->where,
        "not a topology, since its first line has %u word%s: htsim's begins with "
        "'Nodes', HPCC's with 'nodes switches links', PowerTCP's with 'nodes switches "
        "ToRs links', Reverie's with those and two rates, and SimAI's with 5 numbers "
        "and a GPU type. Nor is it a cable list with the columns a_device,a_port,b_device,b_port, "
        "LLDP output, or the output of ibnetdiscover",
        header_words, header_words == 1 ? "" : "s");
}

rw_status rw_read_topology_file(const char *path, rw_where named_at, rw_fabric *fabric,
                                rw_diag *diag) {
    rw_tokenizer words;
    RW_TRY(rw_tokenizer_open(&words, path, named_at, diag));
    rw_status status = read_any(&words, fabric);
    rw_tokenizer_close(&words);
    return status;
}
