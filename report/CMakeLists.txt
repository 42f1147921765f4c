stepsim_folder(report USES core)
target_compile_definitions(stepsim_report PRIVATE STEPSIM_VERSION="${PROJECT_VERSION}")

include(Charts)
stepsim_embed_web_page(stepsim_report)
